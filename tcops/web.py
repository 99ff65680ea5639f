"""Fetching from services with mirrors, and telling "not there" from "failing"."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from threading import Lock
from typing import TypeVar

import httpx
import tenacity

from tcops import __version__
from tcops.errors import InputError, NotPublished, PartlyFailing, ServiceFailure, UsageError
from tcops.settings import HttpSettings, redact
from tcops.times import naive_utc, now

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_BODY_BYTES = 500_000_000
_SLOWEST_BYTES_PER_S = 10_000
_PASSING = {408, 429, 500, 502, 503, 504}


class _Passing(ServiceFailure):
    """A failure that another try may not meet."""

    wait_s = 0.0


def _retry_after_s(header: str) -> float:
    try:
        return (
            float(header)
            if header.isdigit()
            else (naive_utc(parsedate_to_datetime(header)) - now()).total_seconds()
        )
    except ValueError:
        return 0.0


def fill_key(template: str, run: datetime, **values: object) -> str:
    try:
        return template.format(date=f"{run:%Y%m%d}", hour=f"{run:%H}", year=run.year, **values)
    except (KeyError, ValueError, IndexError, AttributeError) as error:
        raise UsageError(f"the key template {template!r} cannot be filled: {error!r}") from None


class Mirrors:
    """Roots that hold the same keys. One that fails goes to the back, and gets one try until it recovers."""

    def __init__(self, roots: Sequence[str], settings: HttpSettings) -> None:
        self._roots, self._settings = list(roots), settings
        self._failing: set[str] = set()
        self._lock = Lock()
        headers = {"User-Agent": f"tcops/{__version__}"}
        self._client = httpx.Client(timeout=settings.timeout_s, follow_redirects=True, headers=headers)

    def first(self, action: Callable[[str], T]) -> T:
        """The result of `action` on the first root where it works. An `InputError` is that root's fault."""
        absent, failures = [], []
        for root in list(self._roots):
            try:
                result = action(root)
            except NotPublished as error:
                absent.append(str(error))
            except (ServiceFailure, InputError) as error:
                failures.append(f"{redact(root)}: {error}")
                self._demote(root, error)
            else:
                self._failing.discard(root)
                return result
        if not failures:
            raise NotPublished(f"not published, or not yet ({'; '.join(absent) or 'no root is set'})")
        kind = PartlyFailing if absent else ServiceFailure
        raise kind(f"the service is failing ({'; '.join(failures + absent)})")

    def _demote(self, root: str, error: Exception) -> None:
        with self._lock:
            if root not in self._failing and len(self._roots) > 1:
                log.warning("%s is failing (%s); trying the other mirrors", redact(root), error)
            self._failing.add(root)
            self._roots.sort(key=lambda other: other == root)

    def fetch(self, keys: Sequence[str], parse: Callable[[bytes], T]) -> T:
        """The first of several spellings of a key that some root has, parsed."""
        return self.first(lambda root: parse(self.get_any(root, keys)[1]))

    def get_any(self, root: str, keys: Sequence[str]) -> tuple[str, bytes]:
        """The first of `keys` that this root has, and its content."""
        for key in keys:
            try:
                return key, self.get(root, key)
            except NotPublished:
                continue
        raise NotPublished(f"{redact(root)} has no {' or '.join(keys[:1])}")

    def get(self, root: str, key: str, span: tuple[int, int | None] | None = None) -> bytes:
        """A whole file, or the bytes from `span[0]` up to `span[1]` or the end."""
        settings = self._settings
        alone = len(self._failing) == len(self._roots)
        backoff = tenacity.wait_exponential(settings.backoff_s, settings.max_wait_s)

        def asked_s(state: tenacity.RetryCallState) -> float:
            return getattr(state.outcome and state.outcome.exception(), "wait_s", 0.0)

        attempts = tenacity.stop_after_attempt(
            1 if root in self._failing and not alone else settings.attempts
        )
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=lambda state: attempts(state) or asked_s(state) > settings.max_wait_s,
            wait=lambda state: max(asked_s(state), backoff(state)),
            reraise=True,
        )
        try:
            base = httpx.URL(root)
        except httpx.InvalidURL as error:
            raise UsageError(f"{redact(root)} is not an address: {error}") from None
        return retrying(partial(self._request, base.copy_with(path=f"{base.path.rstrip('/')}/{key}"), span))

    def _request(self, url: httpx.URL, span: tuple[int, int | None] | None) -> bytes:
        headers = {}
        if span:
            headers = {
                "Range": f"bytes={span[0]}-{span[1] - 1 if span[1] else ''}",
                "Accept-Encoding": "identity",
            }
        try:
            with self._client.stream("GET", url, headers=headers) as response:
                _check_status(response)
                body = self._body(response)
        except httpx.HTTPError as error:
            raise _Passing(f"{type(error).__name__}: {error}") from None
        if body[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise _Passing("it sent a web page instead of the data")
        if span and response.status_code != 206:
            raise ServiceFailure("it ignored the byte range asked for")
        if span and span[1] and len(body) != span[1] - span[0]:
            raise _Passing(f"it sent {len(body)} of {span[1] - span[0]} bytes")
        return body

    def _body(self, response: httpx.Response) -> bytes:
        unwanted = "Range" in response.request.headers and response.status_code != 206
        chunks, size, deadline = [], 0, time.monotonic() + self._settings.timeout_s
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            size += len(chunk)
            if unwanted:
                break
            if max(size, int(response.headers.get("Content-Length", 0))) > MAX_BODY_BYTES:
                raise ServiceFailure(f"its answer is over the limit of {MAX_BODY_BYTES // 10**6} MB")
            if time.monotonic() > deadline + size / _SLOWEST_BYTES_PER_S:
                raise _Passing("the transfer stalled")
        return b"".join(chunks)


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status in (404, 410):
        raise NotPublished(f"there is no {redact(str(response.url))}")
    if status in _PASSING:
        error = _Passing(f"HTTP {status}")
        error.wait_s = _retry_after_s(response.headers.get("Retry-After", ""))
        raise error
    if not response.is_success:
        raise ServiceFailure(f"HTTP {status}")
