"""The folder that keeps native code between processes, one file for each key.

Nothing here raises or locks. A file appears whole or not at all, and any fault reads as a miss.
"""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

VARIABLE = "ADCOMPILER_CACHE"
MAX_BYTES = 256 * 2**20  # Past this, the least recently used files are removed.
# Eviction touches only these, since the user may keep other things in the folder. They include the
# temporary file that a crash leaves behind.
_OUR_FILES = re.compile(r"[0-9a-f]{64}(\.\w+)?\.native")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def location() -> Path | None:
    """The folder that ``ADCOMPILER_CACHE`` names, or the platform's. None if caching is off."""
    if chosen := os.environ.get(VARIABLE):
        return None if chosen.lower() in ("off", "0") else Path(os.path.expanduser(chosen))
    try:
        from platformdirs import user_cache_path

        usual = user_cache_path("adcompiler", appauthor=False)
    except (ImportError, RuntimeError):  # Numba came without our extra, or the user has no home.
        return None
    return usual if usual.is_absolute() else None


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def read(key: str) -> bytes | None:
    if (folder := location()) is None:
        return None
    path = folder / f"{key}.native"
    try:
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, contents = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(key, contents):
        return None
    with suppress(OSError):
        os.utime(path)  # so that it is evicted last
    return contents


def write(key: str, contents: bytes) -> None:
    if (folder := location()) is None:
        return
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(".native", f"{key}.", folder)  # Its mode is 0o600.
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(key, contents) + contents)
            os.replace(draft, folder / f"{key}.native")
        finally:
            Path(draft).unlink(missing_ok=True)
        _evict(folder)


def _checksum(key: str, contents: bytes) -> bytes:
    """It covers the key, so that a file is of no use under another's name."""
    return hashlib.sha256(key.encode() + contents).digest()


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written the file. It holds code that is about to run."""
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def _evict(folder: Path) -> None:
    """Keep the most recently used files that fit. Other processes may be removing them too."""
    files = []
    for name in filter(_OUR_FILES.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            status = (folder / name).stat()
            files.append((status.st_mtime_ns, status.st_size, name))
    total = 0
    for _, size, name in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES:
            with suppress(OSError):
                (folder / name).unlink()
