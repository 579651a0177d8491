"""Import the user's module as Python would, so that its ``__main__`` block does not run."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

LIBRARIES = {"numpy", "scipy", "numba", "cupy", *sys.stdlib_module_names}


class UsageError(Exception):
    """The command names something that cannot be found, loaded or written."""


class _SourceOnly(SourceFileLoader):
    """Cached bytecode misses an edit of the same size within a second, and --check must not."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def load(place: str) -> ModuleType:
    """The module at a path, or with a dotted name."""
    path = Path(place)
    with _importing(place):
        if place.endswith(".py") or os.sep in place or "/" in place or os.path.isfile(place):
            return _from_path(path / "__init__.py" if path.is_dir() else path, place)
        _search_first(Path.cwd())
        return _from_name(place)


@contextmanager
def _importing(place: str) -> Iterator[None]:
    """The module's output must not mix with the command's, nor its ``chdir`` move the files."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with redirect_stdout(sys.stderr), chdir(os.curdir):
            yield
    except (UsageError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise UsageError(f"cannot load {place}: {_described(error)}") from None
    finally:
        sys.dont_write_bytecode = before


def _described(error: BaseException) -> str:
    kind = type(error).__name__
    if isinstance(error, SyntaxError):
        where = f"{error.filename}:{error.lineno}: " if error.filename and error.lineno else ""
        return f"{where}{kind}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    imported = [frame for frame in frames if frame.name == "<module>"]
    where = f"{imported[0].filename}:{imported[0].lineno}: " if imported else ""
    return f"{where}{kind}: {error}"


def is_importable(name: str) -> bool:
    """Whether ``import`` would find the module that was loaded under this name."""
    variables, (package, _, last) = vars(sys.modules[name]), name.rpartition(".")
    if not isinstance(variables.get("__loader__"), _SourceOnly):
        return True
    file = Path(variables["__file__"])
    place = file.parent if file.name == "__init__.py" else file.with_suffix("")
    folders = getattr(sys.modules.get(package), "__path__", ()) if package else [place.parent]
    return (place.name, file.suffix) == (last, ".py") and any(map(place.parent.samefile, folders))


def _search_first(folder: Path) -> None:
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _from_path(path: Path, place: str) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"cannot load {place}: there is no such file")
    path = Path(os.path.abspath(path))
    names, root = [] if path.stem == "__init__" else [path.stem], path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        names, root = [root.name, *names], root.parent
    if len(names) > 1 and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # For a script in a package that imports its siblings.
    if path.stem in LIBRARIES and len(names) == 1:  # The file must not hide it from the compiler.
        sys.path.append(str(root))
    else:
        _search_first(root)
    return _executed(".".join(names) or path.parent.name, path)


def _from_name(name: str) -> ModuleType:
    try:
        spec = importlib.util.find_spec(name) if name and not name.startswith(".") else None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        spec = None
    if spec is None:
        raise UsageError(f"cannot load {name}: there is no such file or module")
    is_source = isinstance(spec.loader, SourceFileLoader) and spec.origin is not None
    return _executed(name, Path(str(spec.origin))) if is_source else importlib.import_module(name)


def _executed(name: str, path: Path) -> ModuleType:
    package = name.rpartition(".")[0]
    parent = importlib.import_module(package) if package and path.stem.isidentifier() else None
    if (known := sys.modules.get(name)) is not None:
        if (file := getattr(known, "__file__", None)) and path.samefile(file):
            return known
    if known is not None or name in LIBRARIES:
        name = f"{name}_"  # The compiler may be using the library that has this name.
    spec = importlib.util.spec_from_file_location(name, path, loader=_SourceOnly(name, str(path)))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    if parent is not None:
        setattr(parent, name.rpartition(".")[2], module)
    return module
