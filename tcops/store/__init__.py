"""Where products are published: a folder or an S3 bucket."""

from pathlib import Path

from tcops.errors import UsageError
from tcops.settings import redact
from tcops.store.base import Store
from tcops.store.folder import FolderStore


def open_store(uri: str) -> Store:
    scheme, is_uri, rest = uri.partition("://")
    if is_uri and scheme.lower() == "s3":
        from tcops.store.s3 import S3Store

        return S3Store(rest)
    if is_uri and scheme.lower() != "file":
        raise UsageError(f"a store is a folder or s3://bucket/prefix, not {redact(uri)}")
    return FolderStore(Path(rest if is_uri else uri).expanduser())
