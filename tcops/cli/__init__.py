"""The `tcops` command. Each subcommand imports what it needs when it runs, so that all start quickly."""

import logging
import sys
from typing import Annotated

import typer

from tcops import __version__
from tcops.cli import operate, study, tools
from tcops.errors import TcopsError

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (operate.demo, operate.run, operate.backfill, operate.serve, operate.doctor):
    app.command()(_command)
for _tool in (tools.track, tools.convert, tools.strike, tools.verify):
    app.command()(_tool)
app.add_typer(study.app, name="study")


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Tropical-cyclone track ensembles.

    Exit status: 0 complete, 1 failed, 2 wrong usage, 3 published but degraded.
    """
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    log = logging.getLogger("tcops")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="tcops")
    except (TcopsError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
