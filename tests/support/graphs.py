"""Small graphs shaped like the real ones, whose output depends on each part of their contract."""

import numpy as np
import onnx
from onnx import numpy_helper

from tcops.model.runtime import text_graph


def constants(stage):
    rng = np.random.default_rng(len(stage))
    return {
        "memory": rng.uniform(0.05, 0.3, (1, 1, 70, 1, 1)).astype(np.float32),
        "forcing": rng.uniform(-0.002, 0.002, (12, 70)).astype(np.float32),
    }


def reference_step(state, temb, stage="short"):
    """What the graph does, in NumPy."""
    weights, (older, newer) = constants(stage), state
    ahead = newer + weights["memory"][0, 0] * (newer - np.roll(older, -1, axis=-1))
    return np.stack([newer, np.roll(ahead, -1, axis=-1) + (temb @ weights["forcing"]).reshape(70, 1, 1)])


def write_pangu(folder, shape):
    """Each graph moves the weather west by its own hours, and warms it by an amount that tells them apart."""
    folder.mkdir(exist_ok=True)
    upper, surface = (f"float[{leading}, {shape[0]}, {shape[1]}]" for leading in ("5, 13", "4"))
    for hours, warming in ((6, 0.1), (24, 1.0)):
        model = text_graph(f"""
            pangu ({upper} input, {surface} input_surface) => ({upper} output, {surface} output_surface) {{
                moved = Gather <axis = -1> (input, west)
                output = Add(moved, warming)
                output_surface = Gather <axis = -1> (input_surface, west)
            }}""")
        arrays = {
            "west": np.roll(np.arange(shape[1]), -hours // 6),
            "warming": np.float32([0, 0, warming, 0, 0]).reshape(5, 1, 1, 1),
        }
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
        onnx.save(model, folder / f"pangu_weather_{hours}.onnx")
    return folder


def write_fuxi(folder, shape, stages=("short",), extra_input="", channels=70, drift=1):
    folder.mkdir(exist_ok=True)
    size = f"{channels}, {shape[0]}, {shape[1]}"
    for stage in stages:
        model = text_graph(f"""
            fuxi (float[1, 2, {size}] input, float[1, 12] temb{extra_input})
            => (float[1, slots, {size}] output)
            <int64[1] first = {{0}}, int64[1] second = {{1}}, int64[5] column = {{1, 1, 70, 1, 1}},
             int64[1] drift = {{{drift}}}, int64[1] last = {{{shape[1]}}}, int64[1] axis = {{4}}> {{
                older = Gather <axis = 1> (input, first)
                newer = Gather <axis = 1> (input, second)
                head = Slice(older, drift, last, axis)
                tail = Slice(older, first, drift, axis)
                moved = Concat <axis = 4> (head, tail)
                change = Sub(newer, moved)
                kept = Mul(change, memory)
                ahead = Add(newer, kept)
                front = Slice(ahead, drift, last, axis)
                back = Slice(ahead, first, drift, axis)
                drifted = Concat <axis = 4> (front, back)
                flat = MatMul(temb, forcing)
                forced = Reshape(flat, column)
                following = Add(drifted, forced)
                output = Concat <axis = 1> (newer, following)
            }}""")
        arrays = constants(stage)
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
        if stage == "short":
            model.graph.output[0].name = model.graph.node[-1].output[0] = "15379"
        onnx.save(
            model, folder / f"{stage}.onnx", save_as_external_data=True, location=stage, size_threshold=200
        )
    return folder
