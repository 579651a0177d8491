"""Readers: library functions that change nothing, so that a call of one can be repeated unseen.

``re.findall``, ``date.weekday`` and ``DataFrame.to_numpy`` are readers. Where no differentiated
value reaches such a call, typed code leaves it as Python. Whole modules are listed here, less the
few things in them that write, draw random numbers or read a clock.
"""

import functools
import inspect
import io
import re
import sys
import types
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np

# A module stands for those inside it too.
_MODULES = """ast bisect calendar cmath collections csv datetime dateutil decimal difflib enum
fractions genericpath itertools json keyword math ntpath numpy operator pandas pathlib platform
posixpath re scipy statistics string struct textwrap unicodedata zoneinfo""".split()
_EXCEPTED = """numpy.random numpy.testing numpy.ctypeslib scipy.datasets scipy.integrate scipy.io
scipy.odr scipy.optimize scipy.stats._qmc scipy.stats._sampling scipy.stats._unuran
pandas._config pandas.plotting pandas.io.pytables pandas.io.sql""".split()
# Modules with effects, some of whose classes just hold values.
_HOLDERS = "builtins", "os", "sys", "time", "types"

_BUILT_INS = """abs all any ascii bin bool bytes chr complex dict divmod float format frozenset
getattr hasattr hash hex int isinstance issubclass len list max min oct ord pow range repr round set
slice sorted str sum tuple""".split()
_FUNCTIONS = {("builtins", name) for name in _BUILT_INS} | {
    *(("os", name) for name in ("getenv", "fspath")),
    *(("posix", name) for name in ("getcwd", "cpu_count", "fspath")),
    ("types", "MappingProxyType"),
    ("io", "StringIO"),
    ("builtins", "mappingproxy"),
}

_EFFECT = re.compile(
    # Containers and arrays that are changed in place.
    r"add(_\w+)?|append\w*|clear|discard|extend\w*|insert|insort\w*|move_to_end|pop\w*|remove"
    r"|reverse|rotate|set\w*|sort|subtract|\w*update|at|byteswap|copyto|fill(_diagonal)?|itemset"
    r"|partition|place|put\w*|resize|\w+_into|\w+_inplace|eliminate_zeros|sort_indices|prune"
    r"|sum_duplicates|isetitem|del\w*|__(set|del)\w*__|__init__|(__)?call(__)?"
    r"|(__)?i(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor|[lr]shift|concat)(__)?"
    # Output, files and settings.
    r"|dump|save\w*|tofile|write\w*|flush|open\w*|close|memmap|info|show\w*|plot\w*|hist|boxplot"
    r"|pr(cal|month|week|year)|mkdir|rmdir|touch|unlink|l?chmod|\w*link_to|copy_into|move\w*"
    r"|to_(clipboard|csv|excel|feather|hdf|html|json|latex|markdown|orc|parquet|pickle|sql|stata"
    r"|string|xml)|register\w*|errstate|printoptions|\w*context|eval|query|pipe"
    # What differs from call to call, or never ends.
    r"|now|utcnow|today|rand\w*|rvs|sample\w*|count|cycle|repeat"
)
# The same names mean something harmless to these.
_HARMLESS = {
    "count": ("builtins", "collections", "pandas", "numpy"),
    "repeat": ("numpy", "pandas"),
    "partition": ("builtins",),
    "add": ("operator", "pandas"),
    "set": ("builtins",),
    "set_index": ("pandas",),
    "setdiff1d": ("numpy",),
    "__call__": ("scipy", "numpy"),
}
_ON_DISK = {"rename", "replace", "copy"}  # Of a path.
_WRITING_KEYWORD = re.compile(r"out|output|inplace|overwrite_\w+|mmap_mode|buffer")
_EXHAUSTING = set(
    """Counter DataFrame DictReader Series combinations combinations_with_replacement dict
    frozenset fromiter fromkeys fsum genfromtxt join loadtxt max min permutations product reader set
    sorted sum tuple""".split()
)
_SEEDS = {"rng", "seed", "random_state"}
_READS_FILE = re.compile(r"read\w*|load\w*|genfromtxt|fromfile|fromregex")


def _module_of(thing: Any) -> str:
    owner = getattr(thing, "__objclass__", getattr(thing, "__self__", None))
    if isinstance(owner, np.ufunc) or isinstance(thing, np.ufunc):
        return "numpy"
    return str(getattr(owner if isinstance(owner, type) else thing, "__module__", "")).lstrip("_")


def _is_within(module: str, packages: Collection[str]) -> bool:
    return any(module == name or module.startswith(name + ".") for name in packages)


def _is_listed(module: str) -> bool:
    return _is_within(module, _MODULES) and not _is_within(module, _EXCEPTED)


def names_an_effect(method: str) -> bool:
    """For a method of an object of any library's class."""
    return _EFFECT.fullmatch(method) is not None and method not in ("count", "repeat")


def writes_by(keyword: str) -> bool:
    return _WRITING_KEYWORD.fullmatch(keyword) is not None


def is_reader(function: Any, count: int, keywords: Collection[str]) -> bool:
    """For a call with so many positional arguments, all of classes that are ``is_passive``."""
    if any(map(writes_by, keywords)):
        return False
    if isinstance(function, np.ufunc):
        return count <= function.nin
    module, name = _module_of(function), str(getattr(function, "__name__", ""))
    package = module.partition(".")[0]
    if _EFFECT.fullmatch(name) and package not in _HARMLESS.get(name, ()):
        return False
    if (name.startswith("_") and not name.endswith("__")) or _is_low_level(function, package):
        return False
    if package == "pathlib" and name in _ON_DISK:
        return False
    receiver = getattr(function, "__self__", None)
    owner = getattr(function, "__objclass__", receiver)
    if isinstance(owner, type):
        return is_passive(owner) and (owner is receiver or receiver is None)
    if not (receiver is None or isinstance(receiver, (types.ModuleType, np.ufunc))):
        return False  # A bound method would hide what it reads.
    return ((module, name) in _FUNCTIONS or _is_listed(module)) and _takes_no_state(function, count)


def _is_low_level(function: Any, package: str) -> bool:
    """A package's compiled functions often write into their arguments, and check none of them."""
    if not inspect.isbuiltin(function) or package in sys.stdlib_module_names:
        return False
    is_public = getattr(np, function.__name__, None) is function
    return not (is_public or isinstance(function.__self__, (type, np.ufunc)))


@functools.lru_cache(maxsize=1024)
def _parameters(function: Any) -> tuple[str, ...]:
    try:
        return tuple(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return ()


def _takes_no_state(function: Any, count: int) -> bool:
    names = _parameters(function) if isinstance(function, Hashable) else ()
    return _SEEDS.isdisjoint(names) and not any(map(writes_by, names[:count]))


def is_passive(kind: type) -> bool:
    """Whether reading an instance of this library's class leaves it as it is."""
    module = _module_of(kind)
    if issubclass(kind, (Iterator, io.IOBase, types.FunctionType, types.MethodType, np.nditer)):
        return False
    # A defaultdict grows when it is read.
    return (_is_listed(module) or module in _HOLDERS) and not hasattr(kind, "default_factory")


def exhausts_iterators(function: Any) -> bool:
    """Whether it takes every item, so that a list of them would do as well."""
    return str(getattr(function, "__name__", "")) in _EXHAUSTING


def reads_file(function: Any) -> bool:
    return _READS_FILE.fullmatch(str(getattr(function, "__name__", ""))) is not None
