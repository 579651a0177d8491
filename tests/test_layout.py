"""The shape of the project: which folder may import which, and what a wheel holds."""

import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = {"adcompiler": ROOT / "adcompiler", "adcompiler_rules": ROOT / "rules"}

# Each may import only those before it. Those of level 0 import no other.
LAYERS = "ir frontend analysis specialize optimize transform targets runtime aot api cli".split()
LEVELS = {"rules": 0, "errors": 0, "compiling": 0, "originals": 0}
LEVELS |= {layer: level for level, layer in enumerate(LAYERS, 1)}


def modules():
    """Each source file, with the dotted name of the package that it is in."""
    for package, folder in PACKAGES.items():
        for file in sorted(folder.rglob("*.py")):
            yield file, ".".join([package, *file.relative_to(folder).parts[:-1]])


def imports(file, package):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def layer_of(name):
    package, _, rest = name.partition(".")
    if package != "adcompiler":
        return "rules" if package == "adcompiler_rules" else None
    folder = rest.partition(".")[0].replace("__main__", "cli")
    return folder if folder in LEVELS else "api"  # The top level re-exports the API.


def test_imports_point_one_way():
    upward = []
    for file, package in modules():
        here = layer_of(f"{package}.{file.stem}")
        for name in imports(file, package):
            there = layer_of(name)
            if there not in (None, here) and LEVELS[there] >= LEVELS[here]:
                upward.append(f"{file.relative_to(ROOT)} imports {name}")
    assert upward == []


def test_every_folder_has_a_place_in_the_order():
    folders = {file.parent.name for file in PACKAGES["adcompiler"].glob("*/*.py")}
    assert folders == set(LAYERS)


def test_every_package_ships_with_its_types():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert set(settings["packages"]) == {package for _, package in modules()}
    for package, folder in PACKAGES.items():
        assert (folder / "py.typed").exists()
        assert "py.typed" in settings["package-data"][package]


def test_optional_libraries_are_imported_only_when_used():
    program = (
        "import sys, numpy, adcompiler; adcompiler.grad(numpy.sin)(1.0);"
        "print({'scipy', 'numba', 'cupy', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
