"""Every setting, its default, and where values come from."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_state_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tcops.errors import UsageError
from tcops.files import decode, read_bytes


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    """A list may also be typed as `a,b` or `["a", "b"]`."""
    if not isinstance(value, str):
        return value
    return (
        json.loads(value)
        if value.startswith("[")
        else [item.strip() for item in value.split(",") if item.strip()]
    )


def _absolute(location: str, names: tuple[str, ...] = ()) -> str:
    """A flow's process may run in another folder. Addresses and these names are not paths."""
    if location.lower() in names:
        return location.lower()
    return location if "://" in location else str(Path(location).expanduser().absolute())


REMOTE_SOURCES = ("ecmwf", "gfs", "era5")
Caseless = BeforeValidator(_lower)
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
LocalPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Location = Annotated[str, Field(min_length=1), AfterValidator(_absolute)]
SourceName = Annotated[
    str, Field(min_length=1), AfterValidator(lambda name: _absolute(name, (*REMOTE_SOURCES, "auto", "none")))
]
Sampler = Literal["exact", "paired", "random", "gaussian"]
DeviceName = Literal["auto", "cuda", "webgpu", "cpu"]
Agency = Literal[
    "usa", "merged", "tokyo", "cma", "hko", "kma", "newdelhi", "reunion", "bom", "nadi", "wellington"
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LibrarySettings(Section):
    window_days: int = Field(12, ge=0, le=60)
    lag_hours: int = Field(36, ge=6, le=120, multiple_of=6)
    min_entries: int = Field(8, ge=1)


class EnsembleSettings(Section):
    sampler: Annotated[Sampler, Caseless] = "exact"
    scale: float | None = Field(None, ge=0, le=100)
    seed: int = Field(0, ge=0)
    deadline_minutes: float | None = Field(None, ge=0)


class ForecastSettings(Section):
    hours: int = Field(120, ge=6, le=360, multiple_of=6)


class TrackerSettings(Section):
    """Unset values are the model's own."""

    min_vorticity: float | None = Field(None, gt=0)
    min_depth_hpa: float | None = Field(None, gt=0)
    max_gap_hours: float | None = Field(None, ge=0, le=48)
    extratropical_lat: float | None = Field(None, ge=0, le=90)


class HubSettings(Section):
    repository: str = "NickGeneva/earth_ai"
    revision: str = "main"


class HttpSettings(Section):
    attempts: int = Field(4, ge=1, le=20)
    backoff_s: float = Field(1.0, ge=0)
    max_wait_s: float = Field(60.0, ge=0)
    timeout_s: float = Field(30.0, gt=0)
    connections: int = Field(8, ge=1, le=64)
    cache_gb: float = Field(8.0, ge=0)


class EcmwfSettings(Section):
    roots: Texts = (
        "https://data.ecmwf.int/forecasts",
        "https://storage.googleapis.com/ecmwf-open-data",
        "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com",
    )
    key: str = "{date}/{hour}z/{folder}/{stream}/{date}{hour}0000-{step}h-{stream}-{type}"


class GfsSettings(Section):
    roots: Texts = (
        "https://noaa-gfs-bdp-pds.s3.amazonaws.com",
        "https://storage.googleapis.com/global-forecast-system",
        "https://nomads.ncep.noaa.gov/pub/data/nccf/com/gfs/prod",
    )
    keys: Texts = (
        "gfs.{date}/{hour}/atmos/gfs.t{hour}z.pgrb2.0p25.f{step:03d}",
        "gfs.{date}/{hour}/products/atmos/grib2/0p25/gfs.t{hour}z.pres_a.0p25.f{step:03d}.grib2",
        "gfs.{date}/{hour}/gfs.t{hour}z.pgrb2.0p25.f{step:03d}",
    )


class Era5Settings(Section):
    roots: Texts = (
        "https://storage.googleapis.com/gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3",
    )


class AdvisorySettings(Section):
    """The cycle's TCVitals lie under `gfs.roots`, and the season's under `season_roots`."""

    keys: Texts = (
        "gfs.{date}/{hour}/atmos/gfs.t{hour}z.syndata.tcvitals.tm00",
        "gfs.{date}/{hour}/obs/gfs.t{hour}z.syndata.tcvitals.tm00",
        "gfs.{date}/{hour}/gfs.t{hour}z.syndata.tcvitals.tm00",
    )
    season_roots: Texts = ("https://hurricanes.ral.ucar.edu/repository/data/tcvitals_open",)
    season_key: str = "combined_tcvitals.{year}.dat"


class VerificationSettings(Section):
    enabled: bool = True
    agency: Annotated[Agency, Caseless] = "usa"
    stages: Annotated[Literal["tropical", "all"], Caseless] = "tropical"
    best_tracks: Annotated[tuple[Location, ...], BeforeValidator(_listed)] = ()
    ibtracs_roots: Texts = (
        "https://www.ncei.noaa.gov/data/international-best-track-archive-for-climate-stewardship-ibtracs"
        "/v04r01/access/csv",
    )
    ibtracs_key: str = "ibtracs.last3years.list.v04r01.csv"
    baseline: bool = True


class ScheduleSettings(Section):
    """Hours count from the cycle's time."""

    cron: str = "0 0,12 * * *"
    poll_seconds: float = Field(300, gt=0)
    wait_hours: float = Field(10, ge=0)
    finish_hours: float = Field(12, ge=0)
    stale_hours: float = Field(48, gt=0)
    standby: SourceName = "auto"
    notify: Texts = ()


class RaySettings(Section):
    workers: int = Field(0, ge=0, le=1024)
    address: str = "local"


class ProductSettings(Section):
    places: LocalPath | None = None
    anchor_hours: float = Field(48, gt=0)
    public_url: str = ""


class Settings(Section):
    model: Annotated[str, Caseless] = "fuxi"
    weights: LocalPath | None = None
    source: SourceName = "ecmwf"
    storms: LocalPath | None = None
    members: int = Field(50, ge=0, le=10_000)
    device: Annotated[DeviceName, Caseless] = "auto"
    store: Location = Field("tcops-store", validate_default=True)
    state: LocalPath = Field(default_factory=lambda: user_state_path("tcops"))
    simulated: bool = False
    library: LibrarySettings = LibrarySettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    forecast: ForecastSettings = ForecastSettings()
    tracker: TrackerSettings = TrackerSettings()
    hub: HubSettings = HubSettings()
    http: HttpSettings = HttpSettings()
    ecmwf: EcmwfSettings = EcmwfSettings()
    gfs: GfsSettings = GfsSettings()
    era5: Era5Settings = Era5Settings()
    advisories: AdvisorySettings = AdvisorySettings()
    verification: VerificationSettings = VerificationSettings()
    products: ProductSettings = ProductSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    ray: RaySettings = RaySettings()

    @property
    def offline(self) -> bool:
        """With the user's own analyses and storms, nothing is fetched."""
        return self.source not in REMOTE_SOURCES and self.storms is not None


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value


KEYS = [key for key, _ in _flatten(Settings().model_dump())]
_SECTIONS = {key.partition(".")[0] for key in KEYS if "." in key}


def _unknown(key: str, spelled: str) -> UsageError:
    close = difflib.get_close_matches(key, KEYS, n=1)
    return UsageError(f"unknown setting {spelled}" + (f"; did you mean {close[0]}?" if close else ""))


def _from_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"the settings file {path} does not exist")
    try:
        return dict(_flatten(tomllib.loads(decode(read_bytes(path, 10**6), str(path)))))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not TOML: {error}") from None


def _from_environment() -> Iterator[tuple[str, str]]:
    by_variable = {key.replace(".", "_"): key for key in KEYS}
    for variable, value in os.environ.items():
        name = variable.lower().removeprefix("tcops_").replace("__", "_")
        if not variable.upper().startswith("TCOPS_") or name == "config":
            continue
        if name in by_variable:
            yield by_variable[name], value
        # Other programs use the prefix too, as Kubernetes does in TCOPS_PORT for a service of that name.
        elif (
            "__" in variable
            or name.split("_")[0] in _SECTIONS
            or difflib.get_close_matches(name, by_variable, cutoff=0.8)
        ):
            raise _unknown(name, variable)


def load_settings(config: Path | None = None, assignments: Sequence[str] = (), **options: object) -> Settings:
    """Merge a TOML file, `TCOPS_*` variables, KEY=VALUE assignments and options; the later wins."""
    named = config or os.environ.get("TCOPS_CONFIG")
    values = _from_file(Path(named)) if named else {}
    values.update(_from_environment())
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {assignment!r}")
        values[key.strip().lower()] = value.strip()
    values.update({key: value for key, value in options.items() if value is not None})
    tree: dict[str, Any] = {}
    for key, value in values.items():
        if key not in KEYS:
            raise _unknown(key, key)
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    try:
        return Settings(**tree)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))} = {e['input']!r}: {e['msg']}" for e in error.errors())
        raise UsageError(redact("; ".join(problems))) from None


def redact(text: str) -> str:
    """Without the passwords and tokens that addresses in it may carry."""
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", re.sub(r"://[^\s/]*@", "://", text))


def public_text(text: str) -> str:
    """A message without secrets or this machine's folders, for a store may be public."""
    return re.sub(r"(?<![\w:/.])/(?:[^\s/]+/)+", "", redact(text))


def for_publication(settings: Settings) -> dict[str, Any]:
    """The settings that shape a product, by key. A store may be public, so paths are cut to their names."""
    flat = dict(_flatten(settings.model_dump(mode="json")))
    sections = ("model", "members", "device", "simulated", "library", "ensemble", "forecast", "tracker")
    shown = {key: value for key, value in flat.items() if key.split(".")[0] in sections}
    files = {key: Path(flat[key]).name for key in ("source", "storms", "products.places") if flat[key]}
    return shown | files | {"products.anchor_hours": settings.products.anchor_hours}


@contextmanager
def exported(settings: Settings) -> Iterator[None]:
    """Make these the settings of the environment, which is where flows and their processes look.

    They are never a flow's parameters, which Prefect would store and show.
    """
    before = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith("TCOPS_")}
    variables = {
        "TCOPS_" + key.replace(".", "_").upper(): json.dumps(value) if isinstance(value, list) else str(value)
        for key, value in _flatten(settings.model_dump(mode="json"))
        if value is not None
    }
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
