"""Real servers, on loopback."""

import os
import socket
import subprocess
import sys
import time
import uuid

import boto3
import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    raise AssertionError(f"gave up waiting for {what}")


class Process:
    def __init__(self, folder, command, env=None):
        self.log, self._command, self._env, self._folder = (
            folder / "log",
            [*map(str, command)],
            env or {},
            folder,
        )

    def start(self):
        with self.log.open("a") as log:
            options = {"stdout": log, "stderr": log, "env": os.environ | self._env, "cwd": self._folder}
            self.process = subprocess.Popen(self._command, **options)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class PrefectServer(Process):
    def __init__(self, folder):
        port = free_port()
        self.api = f"http://127.0.0.1:{port}/api"
        command = [
            sys.executable,
            "-m",
            "prefect",
            "server",
            "start",
            "--host",
            "127.0.0.1",
            "--port",
            port,
            "--no-ui",
        ]
        super().__init__(folder, command, {"PREFECT_HOME": str(folder), "PREFECT_API_URL": self.api})

    def start(self):
        super().start()
        wait_for(lambda: httpx.get(f"{self.api}/health").is_success, "Prefect's server")


def query(api, what, **body):
    return httpx.post(f"{api}/{what}/filter", json=body, timeout=30).raise_for_status().json()


class Seaweed(Process):
    def __init__(self, folder):
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        command = [
            "weed",
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]
        command += [
            "-master.volumeSizeLimitMB=256",
            "-volume.max=40",
            "-volume.preStopSeconds=0",
            "-s3",
            "-s3.port.iceberg=0",
        ]
        super().__init__(folder, command + [f"-{name}={port}" for name, port in ports.items()])

    def start(self):
        super().start()
        wait_for(lambda: httpx.get(self.url).status_code, "SeaweedFS")
        self.client = boto3.client("s3", endpoint_url=self.url)
        self.client.create_bucket(Bucket="tcops")

    def stop(self):
        self.process.kill()

    def new_prefix(self):
        return f"s3://tcops/{uuid.uuid4().hex}"
