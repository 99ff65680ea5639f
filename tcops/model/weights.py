"""Models' weights: fetching them from the model hub, and knowing one set from another."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from tcops.errors import TcopsError
from tcops.files import digest, sha256, write_bytes
from tcops.settings import Settings, redact

log = logging.getLogger(__name__)


def fetch(model: str, files: Sequence[str], licence: str, settings: Settings) -> Path:
    """The folder that holds these files of a model, downloaded if need be.

    The first download resolves `hub.revision` to a commit, and every later file comes from that
    commit, so the weights never change under a running system.
    """
    hub, names = settings.hub, [f"{model}/{file}" for file in files]
    root = settings.state / "weights" / digest(hub.repository, hub.revision)
    if all((root / name).is_file() for name in names):
        return root / model

    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    log.info("Downloading %s from %s. %s", model, hub.repository, licence)
    root.mkdir(parents=True, exist_ok=True)
    pin = root / "commit"
    try:
        with FileLock(root / "lock"):
            if not pin.exists():
                url = hf_hub_url(hub.repository, names[0], revision=hub.revision)
                if not (commit := get_hf_file_metadata(url).commit_hash):
                    raise TcopsError("the answer names no commit")
                write_bytes(pin, commit.encode())
            for name in names:
                hf_hub_download(hub.repository, name, revision=pin.read_text(), local_dir=root)
    except Exception as error:  # the hub client raises its own errors and its HTTP client's
        raise TcopsError(
            f"cannot download {model} from the model hub ({hub.repository}): {redact(str(error))}\n"
            f"Get {', '.join(files)} from its authors, put them in a folder and pass --weights."
        ) from None
    return root / model


def fingerprint(files: Sequence[Path], state: Path) -> str:
    """The SHA-256 of the files' SHA-256s. Each is remembered until its file is touched."""
    hashes = []
    for file in files:
        stat = file.stat()
        memo = state / "hashes" / digest(file.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if not memo.exists():
            write_bytes(memo, sha256(file).encode())
        hashes.append(memo.read_text())
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
