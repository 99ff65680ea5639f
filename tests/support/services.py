"""The public services on loopback, laid out as the real ones, with two mirrors and faults to order."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import xarray as xr

from support import weather
from support.weather import H

_ECMWF = re.compile(r"ecmwf/(\d{8})/(\d\d)z/ifs/0p25/(\w+)/\1(?:\2)0000-(\d+)h-\3-fc\.(grib2|index)")
_GFS = re.compile(
    r"gfs/gfs\.(\d{8})/(\d\d)/atmos/gfs\.t\2z\.(?:pgrb2\.0p25\.f(\d{3})(\.idx)?|(syndata\.tcvitals\.tm00))"
)
_GFS_NAMES = {"gh": "HGT", "t": "TMP", "u": "UGRD", "v": "VGRD", "r": "RH", "q": "SPFH"}
_GFS_SURFACE = {
    "2t": "TMP:2 m above ground",
    "10u": "UGRD:10 m above ground",
    "10v": "VGRD:10 m above ground",
}
_GFS_SURFACE |= {"prmsl": "PRMSL:mean sea level", "mslet": "MSLET:mean sea level", "apcp": "APCP:surface"}


@cache
def ecmwf_files(run, step):
    options = {"west": 180, "packingType": "grid_ccsds"}
    if step:
        messages = {
            ("tp", 0): weather.message(
                "tp", 0, weather.rain_mm(run + 6 * H) / 1000, run, 6, span=6, **options
            )
        }
    else:
        messages = weather.instant_messages(run, ("gh", "t", "u", "v", "r"), **options)
    lines, offset = [], 0
    for (name, level), message in messages.items():
        line = {
            "date": f"{run:%Y%m%d}",
            "time": f"{run:%H%M}",
            "type": "fc",
            "step": str(step),
            "param": name,
        }
        line |= {"levtype": "pl", "levelist": str(level)} if level else {"levtype": "sfc"}
        lines.append(json.dumps(line | {"_offset": offset, "_length": len(message)}))
        offset += len(message)
    return b"".join(messages.values()), "\n".join(sorted(lines, key=len)).encode()


@cache
def gfs_files(run, step):
    """PRMSL and RH are made wrong, to show that they are not used. MSLET is the last record."""
    if step:
        messages = {
            ("apcp", 0): weather.message(
                "apcp", 0, weather.rain_mm(run + 6 * H), run, 6, span=6, centre="kwbc"
            )
        }
    else:
        now = weather.Weather(run)
        messages = weather.instant_messages(run, ("gh", "t", "u", "v", "q"), centre="kwbc")
        del messages["msl", 0]
        messages["r", 500] = weather.message("r", 500, now("r", 500) / 2, run, centre="kwbc")
        messages["prmsl", 0] = weather.message("prmsl", 0, now("msl") + 300, run, centre="kwbc")
        messages["mslet", 0] = weather.message("mslet", 0, now("msl"), run, centre="kwbc")
    lines, offset = [], 0
    for number, ((name, level), message) in enumerate(messages.items(), 1):
        what = f"{_GFS_NAMES[name]}:{level} mb" if level else _GFS_SURFACE[name]
        lines.append(f"{number}:{offset}:d={run:%Y%m%d%H}:{what}:{'0-6 hour acc fcst' if step else 'anl'}:\n")
        offset += len(message)
    return b"".join(messages.values()), "".join(lines).encode()


def write_arco(folder, cycles, last_day):
    """As in the real store: hourly, long names, no relative humidity, and unfilled times that read as NaN."""
    parts = [
        xr.concat(same, "valid_time")
        for same in zip(*(weather.cds(time, "ztuvq") for time in cycles), strict=True)
    ]
    names = {"z": "geopotential", "t": "temperature", "u": "u_component_of_wind", "v": "v_component_of_wind"}
    names |= {"q": "specific_humidity", "t2m": "2m_temperature", "u10": "10m_u_component_of_wind"}
    names |= {"v10": "10m_v_component_of_wind", "msl": "mean_sea_level_pressure", "tp": "total_precipitation"}
    data = xr.merge([part.drop_vars(["number", "expver"]) for part in parts], join="outer")
    data = data.rename(names | {"valid_time": "time", "pressure_level": "level"}).sortby("level")
    data = data.reindex(time=[cycles[0] + k * H for k in range(-11, 12 * len(cycles) + 13)])
    data.attrs = {
        "valid_time_start": "1940-01-01",
        "valid_time_stop": "2026-05-31",
        "valid_time_stop_era5t": last_day,
    }
    chunks = {name: {"chunks": (1, *variable.shape[1:])} for name, variable in data.data_vars.items()}
    data.to_zarr(folder, zarr_format=2, consolidated=True, encoding=chunks)
    return folder


@dataclass
class Fault:
    pattern: str
    action: object
    """An HTTP status, "stall", "cut", "html", "no range", or a function of the body."""
    times: float = float("inf")
    retry_after: str | None = None


class Services:
    def __init__(self):
        self.faults, self.requests, self.files = [], [], {}
        self.newest, self.arco = datetime.max, None
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self):
        handler = type("Handler", (_Handler,), {"services": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def assignments(self):
        """Every root that tcops knows, so that nothing can go elsewhere."""
        keys = {"ecmwf.roots": "ecmwf", "gfs.roots": "gfs", "era5.roots": "era5"}
        keys |= {"advisories.season_roots": "season", "verification.ibtracs_roots": "ibtracs"}
        roots = [f"{key}={self.url}/a/{name},{self.url}/b/{name}" for key, name in keys.items()]
        return [*roots, "http.backoff_s=0.01", "http.timeout_s=5"]

    def body(self, key):
        if key in self.files:
            return self.files[key]
        if key.startswith("era5/") and self.arco and (self.arco / key[5:]).is_file():
            return (self.arco / key[5:]).read_bytes()
        match = _ECMWF.fullmatch(key) or _GFS.fullmatch(key)
        if not match or (run := datetime.strptime(match[1] + match[2], "%Y%m%d%H")) > self.newest:
            return None
        if match.re is _GFS:
            return (
                weather.tcvitals([run]).encode()
                if match[5]
                else gfs_files(run, int(match[3]))[bool(match[4])]
            )
        stream = "scda" if run.hour % 12 and run < datetime(2026, 5, 12, 6) else "oper"
        return ecmwf_files(run, int(match[4]))[match[5] == "index"] if match[3] == stream else None

    def take(self, path, span):
        with self._lock:
            self.requests.append((path, span))
            fault = next(
                (f for f in self.faults if f.times > 0 and re.search(f.pattern, f"{path} {span}")), None
            )
            if fault:
                fault.times -= 1
            return fault or Fault("", None), self.body(path[3:])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        span = self.headers.get("Range")
        fault, body = self.services.take(self.path.partition("?")[0], span)
        status = 200
        if callable(fault.action) and body is not None:
            body = fault.action(body)
        if fault.action == "html":
            body = b"<!DOCTYPE html><html><body>Down for maintenance</body></html>"
        elif isinstance(fault.action, int) or body is None:
            status, body = fault.action if isinstance(fault.action, int) else 404, b"<Error/>"
        elif span and fault.action != "no range":
            first, last = span.removeprefix("bytes=").split("-")
            status, body = 206, body[int(first) : int(last) + 1 if last else None]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if fault.retry_after:
            self.send_header("Retry-After", fault.retry_after)
        self.end_headers()
        self.close_connection = fault.action in ("cut", "stall", "no range")
        self.wfile.write(body[: len(body) // 2] if fault.action in ("cut", "stall") else body)
        if fault.action == "stall":
            self.services._closing.wait(10)
