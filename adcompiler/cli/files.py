"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from types import ModuleType

from adcompiler.cli.loading import UsageError


def require_output(path: Path, module: ModuleType) -> None:
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise UsageError(f"cannot write {path}: it is not a regular file")
    if (source := getattr(module, "__file__", None)) and path.samefile(source):
        raise UsageError(f"the output {path} is the input: choose another name")


def holds(path: Path, text: str) -> bool:
    """Whether the file has this text. Version control may have changed its line endings."""
    try:
        return path.read_bytes().replace(b"\r\n", b"\n") == text.encode()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def write_atomically(path: Path, text: str) -> None:
    destination = Path(os.path.realpath(path))
    draft = destination.with_name(f".{destination.name}.{os.getpid()}.tmp")
    try:
        try:
            with draft.open("xb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            if destination.exists():
                shutil.copymode(destination, draft)
            os.replace(draft, destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
