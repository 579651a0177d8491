"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from types import ModuleType

from adcompiler.aot import Output
from adcompiler.cli.loading import LIBRARIES, UsageError, is_importable


def require_output(path: Path, module: ModuleType) -> None:
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise UsageError(f"cannot write {path}: it is not a regular file")
    if (source := getattr(module, "__file__", None)) and path.samefile(source):
        raise UsageError(f"the output {path} is the input: choose another name")


def require_usable(path: Path, output: Output) -> None:
    """It must be able to import what it needs, and hide no module but an earlier output."""
    for name in output.needs:
        if not is_importable(name):
            file = Path(str(sys.modules[name].__file__))
            raise UsageError(
                f"{path} would have to import {file.name} ({output.needs[name][0]}), but Python "
                "cannot import a file of that name, or finds a library first: rename it"
            )
    place = path.resolve().parent if path.name == "__init__.py" else path.resolve().with_suffix("")
    name = "" if (place.parent / "__init__.py").is_file() else place.name
    modules = {key: getattr(x, "__dict__", {}) for key, x in list(sys.modules.items())}
    in_use = {key: x.get("__file__") for key, x in modules.items() if "__format_version__" not in x}
    replaced = (key for key, file in in_use.items() if file and Path(file) == path.absolute())
    if hidden := name if name in LIBRARIES or name in in_use else next(replaced, ""):
        raise UsageError(f"{path} would take the place of the module {hidden}: choose another name")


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
