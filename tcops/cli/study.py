"""`tcops study`: the paper's studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Option, Typer

from tcops.cli.options import RUN_OPTIONS, Every, Time, with_settings
from tcops.errors import UsageError

if TYPE_CHECKING:
    from tcops.settings import Settings
    from tcops.studies.study import Study

app = Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Repeat the paper's studies with your model and source."
)
Out = Annotated[
    Path, Option(metavar="DIR", help="For the table and the figure. A study resumes from what is here.")
]
Lags = Annotated[
    list[int] | None, Option("--lag", metavar="HOURS", help="Repeatable. Default: a range from 12 h.")
]
Truth = Annotated[
    list[Path] | None, Option("--best-track", metavar="FILE", help="Repeatable. Default: the advisories.")
]
_study_options = with_settings(*(name for name in RUN_OPTIONS if name != "store"))


def _open(settings: "Settings", start: str, end: str, every: int, out: Path) -> "Study":
    from tcops.cycle.backfill import cycles_between
    from tcops.studies.study import Study
    from tcops.times import parse_time

    return Study(settings, cycles_between(parse_time(start), parse_time(end), every), out)


def _lags(lags: list[int]) -> list[int]:
    if any(lag % 6 or not 6 <= lag <= 120 for lag in lags):
        raise UsageError("a lag is a multiple of 6 h, up to 120")
    return sorted(set(lags))


def _samplers(names: list[str] | None) -> list[Any]:
    from tcops.settings import Sampler

    if unknown := set(names or ()) - set(get_args(Sampler)):
        raise UsageError(f"there is no sampler {unknown.pop()!r}, but {', '.join(get_args(Sampler))}")
    return list(dict.fromkeys(names or get_args(Sampler)))


@app.command()
@_study_options
def growth(
    settings: "Settings", start: Time, end: Time, out: Out, every: Every = 1, lags: Lags = None
) -> None:
    """The growth of evolved perturbations and of noise, against their initial size."""
    from tcops.studies import growth

    print(growth.run(_open(settings, start, end, every, out), _lags(lags) if lags else growth.LAGS_H))


@app.command()
@_study_options
def spectra(settings: "Settings", start: Time, end: Time, out: Out, every: Every = 1) -> None:
    """Maps and kinetic-energy spectra of a perturbation as it grows."""
    from tcops.studies import spectra

    print(spectra.run(_open(settings, start, end, every, out)))


@app.command()
@_study_options
def correlation(
    settings: "Settings",
    start: Time,
    end: Time,
    out: Out,
    every: Every = 1,
    lat: Annotated[float, Option(min=-90, max=90, help="Of the reference point.")] = 30,
    lon: Annotated[float, Option(min=-180, max=360)] = 135,
    against: Annotated[str, Option(metavar="SAMPLER", help="Of the second ensemble.")] = "random",
) -> None:
    """The ensemble's correlation with one point, beside a second ensemble's."""
    from tcops.studies import correlation

    print(correlation.run(_open(settings, start, end, every, out), (lat, lon), *_samplers([against])))


@app.command()
@_study_options
def lag(
    settings: "Settings",
    start: Time,
    end: Time,
    out: Out,
    every: Every = 1,
    lags: Lags = None,
    best_tracks: Truth = None,
) -> None:
    """Error and spread against the lag, with a recommendation."""
    from tcops.studies import lag

    print(
        lag.run(
            _open(settings, start, end, every, out), best_tracks or (), _lags(lags) if lags else lag.LAGS_H
        )
    )


@app.command()
@_study_options
def samplers(
    settings: "Settings",
    start: Time,
    end: Time,
    out: Out,
    every: Every = 1,
    best_tracks: Truth = None,
    names: Annotated[
        list[str] | None, Option("--sampler", metavar="NAME", help="Repeatable. Default: all four.")
    ] = None,
    sizes: Annotated[
        list[int] | None,
        Option("--size", min=2, max=10_000, help="Repeatable. Default: 10 to 2,000, or to --members."),
    ] = None,
    large: Annotated[
        list[str] | None, Option(metavar="NAME", help="A sampler that goes beyond 50 members. Default: all.")
    ] = None,
) -> None:
    """The samplers and ensemble sizes, scored on the same cases."""
    from tcops.studies import samplers

    most = settings.members if "members" in settings.model_fields_set else samplers.SIZES[-1]
    chosen = sorted(set(sizes or [*(size for size in samplers.SIZES if size < most), most]))
    print(
        samplers.run(
            _open(settings, start, end, every, out),
            best_tracks or (),
            _samplers(names),
            chosen,
            _samplers(large),
        )
    )


@app.command()
def cases(
    best_track: Annotated[Path, Option(metavar="FILE", help="IBTrACS.")],
    out: Annotated[Path, Option(metavar="FILE", help="A CSV of starts, for --storms.")],
    start: Time = "2021-07-01",
    end: Time = "2023-11-01",
    landfall_kt: Annotated[float, Option(help="The least wind at landfall.")] = 34,
) -> None:
    """Pick the paper's cases: landfalling western Pacific and Atlantic storms, July to October."""
    from tcops import tables
    from tcops.advisories.read import read_fixes
    from tcops.cli.tools import protect
    from tcops.files import write_bytes
    from tcops.studies.selection import select_cases
    from tcops.times import parse_time

    protect(out, [best_track])
    table = select_cases(read_fixes(best_track), parse_time(start), parse_time(end), landfall_kt)
    write_bytes(out, tables.to_csv(table))
    print(f"{table.storm.nunique()} storms and {len(table)} cases, in {table.time.nunique()} cycles")
