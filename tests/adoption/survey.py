"""Lower every function of the standard library, NumPy and SciPy. Run it to do them all."""

import ast
import collections
import importlib.util
import sys
import sysconfig
import traceback
import warnings
from pathlib import Path

from adcompiler import frontend
from adcompiler.errors import CompileError
from adcompiler.frontend.bytecode import nested_code


def files():
    standard = Path(sysconfig.get_path("stdlib"))
    found = [x for x in standard.rglob("*.py") if "site-packages" not in x.parts]
    for spec in filter(None, map(importlib.util.find_spec, ["numpy", "scipy"])):
        found += Path(spec.origin).parent.rglob("*.py")
    return sorted(found)


def functions_in(path):
    """The code of each ``def`` and ``lambda``. Nothing is imported, so nothing runs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text := path.read_bytes())
            module = compile(text, str(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError):  # The tests of Python hold some that are wrong on purpose.
        return []
    kinds = ast.FunctionDef, ast.AsyncFunctionDef
    names = {node.name for node in ast.walk(tree) if isinstance(node, kinds)} | {"<lambda>"}
    return [code for code in nested_code(module) if code.co_name in names]


def survey(paths):
    """How many were lowered, and the places of those that were refused and that crashed."""
    lowered, faults = 0, collections.defaultdict(list)
    for path in paths:
        for code in functions_in(path):
            try:
                frontend.lower(code)
                lowered += 1
            except CompileError as error:
                faults["refused"].append(f"{path}:{code.co_firstlineno}: {error.cause}")
            except Exception:
                faults["crashed"].append(
                    f"{path}:{code.co_firstlineno}: {traceback.format_exc(-1)}"
                )
    return lowered, faults["refused"], faults["crashed"]


if __name__ == "__main__":
    lowered, refused, crashed = survey(files()[:: int(sys.argv[1]) if sys.argv[1:] else 1])
    print(*refused, *crashed, sep="\n")
    print(f"{lowered} lowered, {len(refused)} refused, {len(crashed)} crashed")
    sys.exit(bool(crashed))
