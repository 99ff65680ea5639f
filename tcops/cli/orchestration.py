"""Getting a Prefect server for a command, and calling flows from it."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from tcops.errors import TcopsError
from tcops.files import matches
from tcops.model.load import check_model
from tcops.settings import REMOTE_SOURCES, Settings, exported, redact
from tcops.store import open_store

log = logging.getLogger(__name__)
_START_S = 180


def _refuse_early(settings: Settings, lasting: bool) -> None:
    """Prefect takes seconds to start, so what is plainly wrong is said first."""
    check_model(settings)
    open_store(settings.store)
    local = Path(settings.source) if settings.source not in REMOTE_SOURCES else None
    # On a schedule, the files may have yet to come.
    for path in filter(None, [settings.products.places, *(() if lasting else (local, settings.storms))]):
        matches(path)


@contextmanager
def orchestrated(settings: Settings, *, lasting: bool = False) -> Iterator[None]:
    """Import flows only inside this block: Prefect reads its environment once, as it is imported."""
    _refuse_early(settings, lasting)
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "tcops")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", str(_START_S))
    if not lasting:  # the command reports errors itself, without tracebacks
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with exported(settings):
        yield


def call_flow(flow: Callable[..., Any], **parameters: object) -> tuple[str, Any]:
    """The name of the flow's final state, and its data. A flow's error is raised."""
    try:
        state = flow(**parameters, return_state=True)
    except (RuntimeError, httpx.HTTPError) as error:
        raise TcopsError(f"Prefect's server cannot be used: {redact(str(error))}") from None
    return state.name, state.result()


def _wait_until_up(server: subprocess.Popen, api: str) -> None:
    deadline = time.monotonic() + _START_S
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if httpx.get(f"{api}/health", trust_env=False).is_success:
                return
        except httpx.HTTPError:
            pass
        time.sleep(0.3)
    raise TcopsError("Prefect's server did not start; its own messages are above")


@contextmanager
def lasting_server(host: str, port: int, state: Path) -> Iterator[None]:
    """Start a server with its UI, unless PREFECT_API_URL names one to join."""
    if api := os.environ.get("PREFECT_API_URL"):
        log.info("Joining the Prefect server at %s", redact(api))
        yield
        return
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise TcopsError(
            f"cannot listen on {host}:{port} ({error.strerror}); "
            "choose another --port, or set PREFECT_API_URL to join a server"
        ) from None
    address = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"
    # A relative address lets the UI work under any name by which the host is reached.
    own = {"PREFECT_UI_API_URL": "/api", "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false"}
    own["PREFECT_UI_STATIC_DIRECTORY"] = str(state / "ui")  # the installation may be read-only
    # By default it would answer any web page that is open in the operator's browser.
    own["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = address
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", host, "--port", str(port)]
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    server = subprocess.Popen(
        command, env=own | dict(os.environ), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        _wait_until_up(server, f"{address}/api")
        log.info("Prefect's UI is at %s", address)
        yield
    finally:
        server.terminate()
        server.wait()
