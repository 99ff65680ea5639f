"""A store in an S3 bucket. The endpoint and the credentials are boto3's own, from its usual places."""

import mimetypes
import random
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import boto3
from boto3.s3.transfer import TransferConfig, create_transfer_manager
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tcops.errors import StoreFailure, UsageError
from tcops.settings import redact
from tcops.store.base import Change, Store

_CONNECTIONS = 16
_RACES = 30
_TYPES = {
    ".csv": "text/csv; charset=utf-8",
    ".dat": "text/plain; charset=utf-8",
    ".geojson": "application/geo+json",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".nc": "application/x-netcdf",
    ".parquet": "application/vnd.apache.parquet",
}


def _headers(key: str, *, immutable: bool) -> dict[str, str]:
    kind = _TYPES.get(Path(key).suffix) or mimetypes.guess_type(key)[0] or "application/octet-stream"
    return {
        "ContentType": kind,
        "CacheControl": "public, max-age=31536000, immutable" if immutable else "no-cache",
    }


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


class S3Store(Store):
    def __init__(self, location: str) -> None:
        self._bucket, _, prefix = location.strip("/").partition("/")
        if not self._bucket or "@" in location.split("?")[0] or ":" in self._bucket or "?" in location:
            raise UsageError("write an S3 store as s3://bucket/prefix; credentials go in AWS's own variables")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._explained():
            config = Config(
                max_pool_connections=_CONNECTIONS, retries={"mode": "standard"}, connect_timeout=10
            )
            self._client = boto3.Session().client("s3", config=config)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A server's own message may quote the access key, so only its code is passed on."""
        try:
            yield
        except ClientError as error:
            raise StoreFailure(f"{self.locate()} answered {_code(error)} to {error.operation_name}") from None
        except BotoCoreError as error:
            raise StoreFailure(f"{self.locate()} cannot be used: {redact(str(error))}") from None

    def locate(self, key: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def _get(self, key: str) -> tuple[bytes | None, str]:
        try:
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
        except self._client.exceptions.NoSuchKey:
            return None, ""
        return answer["Body"].read(), answer["ETag"]

    def _put(self, key: str, data: bytes, **condition: str) -> None:
        headers = _headers(key, immutable=False) | condition
        self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, **headers)

    def read(self, key: str) -> bytes | None:
        with self._explained():
            return self._get(key)[0]

    def write(self, key: str, data: bytes) -> None:
        with self._explained():
            self._put(key, data)

    def upload(self, files: Mapping[str, Path]) -> None:
        config = TransferConfig(max_concurrency=_CONNECTIONS, preferred_transfer_client="classic")
        with self._explained(), create_transfer_manager(self._client, config) as manager:
            transfers = [
                manager.upload(str(path), self._bucket, self._prefix + key, _headers(key, immutable=True))
                for key, path in files.items()
            ]
            for transfer in transfers:
                transfer.result()

    def update(self, key: str, change: Change) -> bool:
        with self._explained():
            for _ in range(_RACES):
                old, etag = self._get(key)
                if (data := change(old)) is None:
                    return False
                try:
                    self._put(key, data, **({"IfMatch": etag} if etag else {"IfNoneMatch": "*"}))
                    return True
                except ClientError as error:
                    if _code(error) not in ("PreconditionFailed", "ConditionalRequestConflict"):
                        raise
                time.sleep(random.uniform(0, 0.2))
        raise StoreFailure(f"{self.locate(key)} kept changing while it was being updated")

    def find(self, folder: str, pattern: str) -> list[str]:
        """Wildcard folders are listed level by level, so the files in revisions are never walked."""
        first, _, rest = pattern.partition("/")
        start = f"{folder}/" if folder else ""
        with self._explained():
            pages = list(
                self._client.get_paginator("list_objects_v2").paginate(
                    Bucket=self._bucket, Prefix=self._prefix + start + first.split("*")[0], Delimiter="/"
                )
            )
        group, field = ("CommonPrefixes", "Prefix") if rest else ("Contents", "Key")
        keys = [
            item[field][len(self._prefix) :].rstrip("/") for page in pages for item in page.get(group, [])
        ]
        keys = [key for key in keys if fnmatchcase(key[len(start) :], first)]
        if not rest:
            return sorted(keys)
        with ThreadPoolExecutor(4) as pool:
            return sorted(key for found in pool.map(lambda key: self.find(key, rest), keys) for key in found)
