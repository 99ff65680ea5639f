"""FuXi-size inputs: six warm-core storms in uneven weather, a library, and graphs that move it all west."""

from datetime import datetime
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from onnx import numpy_helper
from scipy.ndimage import gaussian_filter
from support import weather

from tcops.analysis import Analysis
from tcops.fields import Field, standard_height_m
from tcops.grid import Grid
from tcops.library.stored import Shelf, Stored
from tcops.model.fuxi import CHANNELS
from tcops.model.runtime import text_graph
from tcops.sphere import offset_km
from tcops.times import CYCLE
from tcops.tracker.seed import Seed
from tcops.units import GRAVITY

GRID, INIT = Grid.whole_globe(721, 1440), datetime(2026, 9, 10)
DRIFT = 4  # columns in 6 h
PLACES = (15, 135), (22, -170), (17, -50), (13, -105), (-14, 80), (-17, 165)
SEEDS = [Seed(f"AL{k:02d}2026", *place) for k, place in enumerate(PLACES, 1)]


def slot(fields: tuple[Field, ...] = CHANNELS) -> np.ndarray:
    low, u, v = np.zeros((3, *GRID.shape), np.float32)
    for lat, lon in PLACES:
        east, north = np.moveaxis(offset_km(GRID.lat[:, None], GRID.lon, lat, lon), -1, 0) / 120
        bell = np.exp(-(east**2 + north**2) / 2)
        low += bell
        u += np.sign(lat) * 50 * north * bell
        v -= np.sign(lat) * 50 * east * bell
    white = np.random.default_rng(0).standard_normal(GRID.shape, np.float32)
    eddies = sum(
        (part := gaussian_filter(white, cells, mode="wrap")) / part.std() / k
        for cells, k in ((20, 1), (2, 4))
    )

    def make(field: Field) -> np.ndarray:
        depth, uneven = (field.level or 1000) / 1000, np.roll(eddies, 19 * CHANNELS.index(field), axis=1)
        match field.name:
            case "z":
                return GRAVITY * (standard_height_m(field.level) + 5 * uneven + (90 - 350 * depth) * low)
            case "t" | "t2m":
                return 205 + 85 * depth + uneven / 2 + 6 * low
            case "u" | "u10":
                return depth * u - 5 + 2 * uneven
            case "v" | "v10":
                return depth * v + 2 * uneven
            case "msl":
                return 101_000 + 100 * uneven - 4000 * low
        return 50 + 5 * uneven

    return np.array([make(field) for field in fields], np.float32)


def moved(values: np.ndarray, steps: int) -> np.ndarray:
    return np.roll(values, -DRIFT * steps, axis=-1)


def analysis() -> Analysis:
    newest = slot()
    return Analysis(INIT, np.stack([moved(newest, -1), newest]), "", False)


def write_grib(path: Path, fields: tuple[Field, ...], values: np.ndarray, step_h: int) -> None:
    """As one step of the run that starts 12 h before `INIT`."""
    options = {"grid": GRID, "bitsPerValue": 16, "packingType": "grid_ccsds"}
    with path.open("wb") as file:
        for (name, level), plane in zip(fields, values, strict=True):
            name, span = weather.SHORT.get(name, name), 6 if name == "tp" else None
            plane = plane / 1000 if span else plane
            file.write(weather.message(name, level, plane, INIT - CYCLE, step_h + 12, span=span, **options))


def write_storms(path: Path) -> Path:
    pd.DataFrame(map(vars, SEEDS)).assign(time=INIT).to_csv(path)
    return path


def library(folder: Path) -> list[Stored]:
    """25 entries of faint noise, 7.3 GB on disk. What they hold does not change their cost."""
    shelf = Shelf(folder)
    noise = np.random.default_rng(0).integers(-30_000, 30_000, (140, GRID.rows * GRID.columns), np.int16)
    for k in range(25):
        shelf.put(INIT - k * CYCLE, np.roll(noise, k), {"scales": [1e-6] * 140})
    return [shelf.get(time) for time in shelf.times()]


def graph(folder: Path, products: int = 0) -> Path:
    """FuXi's signature. Beside moving the weather it multiplies two 2048×2048 matrices this many times."""
    size = f"70, {GRID.rows}, {GRID.columns}"
    burden = "".join(f"m{k + 1} = MatMul(m{k}, weights)\n" for k in range(products))
    model = text_graph(f"""
        fuxi (float[1, 2, {size}] input, float[1, 12] temb) => (float[1, slots, {size}] output)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] across = {{4}},
         int64[1] drift = {{{DRIFT}}}, int64[1] last = {{{GRID.columns}}}, float tiny = {{1e-30}}> {{
            season = ReduceMean <keepdims = 0> (temb)
            m0 = Mul(weights, season)
            {burden}
            total = ReduceMean <keepdims = 0> (m{products})
            nothing = Mul(total, tiny)
            newer = Slice(input, one, two, one)
            front = Slice(newer, drift, last, across)
            edge = Slice(newer, zero, drift, across)
            back = Add(edge, nothing)
            following = Concat <axis = 4> (front, back)
            output = Concat <axis = 1> (newer, following)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.full((2048, 2048), 1 / 2048, "f4"), "weights"))
    folder.mkdir(exist_ok=True)
    (folder / "short").unlink(missing_ok=True)
    onnx.save(model, folder / "short.onnx", save_as_external_data=True, location="short")
    return folder
