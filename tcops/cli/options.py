"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Time = Annotated[str, Option(metavar="TIME", help="Like 2026-02-08T00, in UTC.")]
Every = Annotated[int, Option(metavar="N", help="Every n-th cycle; 4 is every two days.")]
Force = Annotated[bool, Option("--force", help="Run a cycle again even if it is complete.")]
_OPTIONS: dict[str, Any] = {
    "model": Annotated[str | None, Option(metavar="NAME", help="fuxi (default), pangu or barotropic.")],
    "weights": Annotated[
        Path | None, Option(metavar="DIR", help="The model's files. Default: the model hub.")
    ],
    "source": Annotated[
        str | None,
        Option(metavar="NAME|PATH", help="ecmwf (default), gfs, era5, or a file, folder or pattern."),
    ],
    "storms": Annotated[
        Path | None, Option(metavar="PATH", help="Advisories or a best track. Default: TCVitals.")
    ],
    "members": Annotated[int | None, Option(metavar="N", help="Perturbed members. Default: 50.")],
    "device": Annotated[str | None, Option(metavar="NAME", help="auto (default), cuda, webgpu or cpu.")],
    "store": Annotated[
        str | None, Option(metavar="URI", help="A folder or s3://bucket/prefix, for products.")
    ],
    "state": Annotated[Path | None, Option(metavar="DIR", help="A private folder for libraries and caches.")],
    "config": Annotated[Path | None, Option(metavar="FILE", help="Settings, as TOML.")],
    "assignments": Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")
    ],
}
RUN_OPTIONS = ("model", "weights", "source", "storms", "members", "device", "store", "state")
Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these options, `--config` and `--set`; it gets them merged, as its first argument."""
    shared = (*names, "config", "assignments")

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**given: Any) -> None:
            from tcops.settings import load_settings

            options = {name: given.pop(name) for name in shared}
            command(
                load_settings(options.pop("config"), options.pop("assignments") or (), **options), **given
            )

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = own + [
            inspect.Parameter(name, keyword, default=None, annotation=_OPTIONS[name]) for name in shared
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del wrapper.__wrapped__
        return wrapper

    return decorate
