"""The shape of the project: which folder may import which, and what a wheel holds."""

import ast
import functools
import graphlib
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = {"adcompiler": ROOT / "adcompiler", "adcompiler_rules": ROOT / "rules"}

# Each part may import only those before it, and so may each of the parts that it is made of.
ORDER = {
    "": """rules errors compiling originals ir frontend analysis objects specialize optimize
        transform targets nans dynamic runtime solvers custom diagnostics matrices aot api cli""",
    "specialize": """core datamodel numpy any_rank derivatives python specializer specialization
        cache""",
    "dynamic": """codegen core rollback escapes jit modes ignoring calls cupy python numpy support
        entry listing""",
}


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


@functools.cache
def import_graph():
    """The modules of the project that each one imports, wherever in its text."""
    files = {
        f"{package}.{file.stem}".removesuffix(".__init__"): file for file, package in modules()
    }
    graph = {}
    for name, file in files.items():
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        found = {x if x in files else x.rpartition(".")[0] for x in imports(file, package)}
        graph[name] = (found & files.keys()) - {name}
    return graph


def rank_of(name):
    """Its place in the order. A package comes after its parts, since it re-exports them."""
    package, *parts = name.replace("__main__", "cli").split(".")
    top, inner, *_ = [*(["rules"] if package == "adcompiler_rules" else parts or ["api"]), ""]
    within = [*ORDER[top].split(), ""].index(inner) if top in ORDER else 0
    return ORDER[""].split().index(top), within


def test_imports_point_one_way():
    graph = import_graph()
    assert [(x, y) for x in graph for y in graph[x] if rank_of(y) > rank_of(x)] == []


def test_imports_form_no_circle():
    graphlib.TopologicalSorter(import_graph()).prepare()


def test_only_the_device_parts_import_the_rules_for_cupy():
    graph = import_graph()
    users = {x for x in graph if any(y.startswith("adcompiler_rules.cupy") for y in graph[x])}
    assert {x for x in users if not {"cupy", "device", "placement"} & set(x.split("."))} == set()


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
