"""Native code is compiled once, and no state of the cache changes a result."""

import ctypes
import itertools
import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import adcompiler as ad
from adcompiler.targets.native import cache_folder, caching, internals

KEYS = [f"{n:064x}" for n in range(8)]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADCOMPILER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


# The folder


@posix_only
def test_entries_are_private_and_others_are_not_trusted(folder, monkeypatch):
    cache_folder.write(KEYS[0], b"code")
    (entry,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    assert cache_folder.read(KEYS[0]) == b"code"
    entry.chmod(0o620)
    assert cache_folder.read(KEYS[0]) is None
    entry.chmod(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert cache_folder.read(KEYS[0]) is None


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss_until_it_is_rewritten(folder, damage):
    cache_folder.write(KEYS[0], b"code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache_folder.read(KEYS[0]) is None
    cache_folder.write(KEYS[0], b"code")
    assert cache_folder.read(KEYS[0]) == b"code"


def test_an_entry_is_of_no_use_under_another_key(folder):
    cache_folder.write(KEYS[0], b"code")
    (folder / f"{KEYS[0]}.native").rename(folder / f"{KEYS[1]}.native")
    assert cache_folder.read(KEYS[1]) is None


def test_a_read_only_folder_still_serves_what_it_has(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    cache_folder.write(KEYS[0], b"old")
    monkeypatch.setattr(os, "utime", refuse)  # Modes would not stop the superuser.
    monkeypatch.setattr(os, "replace", refuse)
    cache_folder.write(KEYS[1], b"new")
    assert [cache_folder.read(key) for key in KEYS[:2]] == [b"old", None]
    assert len(list(folder.iterdir())) == 1


def test_a_folder_that_cannot_be_made_is_a_miss(folder):
    folder.write_text("a file")
    cache_folder.write(KEYS[0], b"code")
    assert cache_folder.read(KEYS[0]) is None


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache_folder, "MAX_BYTES", 3500)
    for age, key in enumerate(KEYS[:3]):
        cache_folder.write(key, bytes(1000))
        os.utime(folder / f"{key}.native", (10 + age, 10 + age))
    for name in "thesis.native", f"{KEYS[7]}.crashed.native":
        (folder / name).write_bytes(bytes(5000))
        os.utime(folder / name, (1, 1))
    cache_folder.read(KEYS[0])
    cache_folder.write(KEYS[3], bytes(1000))
    assert {file.stem for file in folder.iterdir()} == {KEYS[0], KEYS[2], KEYS[3], "thesis"}


def test_readers_never_see_part_of_a_write(folder):
    versions = [bytes([n]) * 200_000 for n in range(4)]

    def write_and_read(contents):
        cache_folder.write(KEYS[0], contents)
        return cache_folder.read(KEYS[0])

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 10)) <= set(versions)


@pytest.mark.skipif(sys.platform != "linux", reason="the usual folder differs")
def test_the_variable_chooses_the_folder(tmp_path, monkeypatch):
    assert cache_folder.location() is None  # as in every test that does not choose one
    monkeypatch.delenv("ADCOMPILER_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder.location() == tmp_path / "adcompiler"
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert cache_folder.location() is None or cache_folder.location().is_absolute()
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder.location() == tmp_path / ".cache" / "adcompiler"
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    assert cache_folder.location() is None


# Keys

CALLER = """
@njit(**options)
def helper(x):
    return x * {factor}

@njit()
def kernel(x):
    return helper(x) + {term}
"""


def define(factor="2.0", term="1.0", header="", options=(), **scope):
    scope |= {"njit": caching.njit, "math": math, "options": dict(options)}
    exec(header + CALLER.format(factor=factor, term=term), scope)
    return scope["kernel"]


@pytest.fixture
def forget():
    """Makes what is defined next start from the disk, as in a new process."""
    known = set(sys.modules)

    def forget():
        for name in set(sys.modules) - known:
            if name.startswith("adcompiler_native_"):
                del sys.modules[name]

    yield forget
    forget()


def test_definitions_are_shared_only_if_all_that_they_reach_is_equal(forget):
    assert define() is define(header="# Lines and comments play no part.\n")
    changes = [{}, {"term": "1"}, {"term": "math.e"}, {"factor": "3.0"}]
    changes += [{"options": {"fastmath": {flag}}} for flag in ("reassoc", "contract")]
    for one, other in itertools.combinations(changes, 2):
        assert define(**one) is not define(**other)


INTRINSIC = """
@numba.extending.intrinsic
def factor(_):
    return numba.float64(), lambda context, *_: context.get_constant(numba.float64, {})
"""


def test_an_intrinsic_is_part_of_the_key(folder, forget):
    for factor, hits in (2.0, 0), (3.0, 0), (2.0, 1):
        forget()
        kernel = define("factor()", header=INTRINSIC.format(factor), numba=numba)
        assert kernel(2.0) == 2 * factor + 1 and kernel.stats.cache_hits.total() == hits


def test_each_signature_is_loaded_and_a_changed_helper_is_not(folder, forget):
    assert [define()(x) for x in (2.0, 2j)] == [5.0, 1 + 4j]
    forget()
    same, changed = define(), define(factor="3.0")
    assert [same(2j), same(2.0), changed(2.0)] == [1 + 4j, 5.0, 7.0]
    assert not same.stats.cache_misses and not changed.stats.cache_hits


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (sys, "version", "3.0"),
        ("np", "__version__", "0"),
        (numba, "__version__", "0"),
        (internals.llvmlite, "__version__", "0"),
        (numba.config, "CPU_NAME", "other"),
        (numba.config, "LOOP_VECTORIZE", 0),
    ],
)
def test_another_toolchain_has_other_keys(owner, name, value, monkeypatch, forget):
    # Once any test has replaced a function, the compiler has a copy of NumPy's module.
    owner = internals.np if owner == "np" else owner
    kernel = define()
    before = kernel._cache._key((numba.float64,), kernel.targetctx)
    monkeypatch.setattr(owner, name, value)
    assert kernel._cache._key((numba.float64,), kernel.targetctx) != before


def test_an_entry_that_cannot_be_loaded_is_compiled_again(folder, forget):
    define()(2.0)
    for entry in folder.iterdir():
        cache_folder.write(entry.stem, b"not what this version stores")
    for hits in 0, 1:
        forget()
        assert define()(2.0) == 5.0 and define().stats.cache_hits.total() == hits


def test_code_that_freezes_a_value_or_an_address_is_not_kept(folder, forget):
    for n in 1.0, 2.0:
        assert define(factor="table[0]", table=np.array([n]))(2.0) == 2 * n + 1
    callback = ctypes.CFUNCTYPE(ctypes.c_double)(lambda: 4.0)
    assert define(factor="callback()", callback=callback)(2.0) == 9.0
    assert not folder.exists()


# Whole derivatives

PROGRAM = """
import json, sys
import numba, numpy as np, adcompiler as ad
from numba.core import event

def f(w):
    h = w
    for _ in range(2):
        h = np.sort(np.tanh(h @ w)) * {gain}
    return h.sum()

w = np.cos(np.arange(int(sys.argv[1]) ** 2)).reshape(int(sys.argv[1]), -1) / 4
with event.install_recorder("numba:compile") as compiled:
    slope = ad.grad(f, target="numba")(w)
(sort,) = ad.grad(f, target="numba").explain(w).interpreted
assert "native code calls it" in sort.reason
np.testing.assert_allclose(slope, ad.grad(f)(w), atol=1e-12)
print(json.dumps([found.data["dispatcher"].py_func.__name__ for _, found in compiled.buffer]))
"""


@pytest.mark.slow
def test_a_new_process_compiles_only_what_has_changed(folder, tmp_path):
    def start(size):
        command = [sys.executable, "-W", "error", tmp_path / "model.py", str(size)]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def compiled(process):
        output, _ = process.communicate()
        assert process.returncode == 0
        return set(json.loads(output))

    (tmp_path / "model.py").write_text(PROGRAM.format(gain=0.5))
    assert {"f_grad_kernel", "tanh", "matrix_product"} <= set().union(
        *map(compiled, [start(3), start(3)])
    )
    assert compiled(start(20)) == set()  # At this size the product calls back too, like the sort.
    (tmp_path / "model.py").write_text(PROGRAM.format(gain=0.7))
    again = compiled(start(20))
    assert "f_grad_kernel" in again and not again & {"tanh", "matrix_product"}


def test_an_unknown_release_of_numba_is_used_through_its_public_interface(monkeypatch, launches):
    def cubed(x):
        for _ in range(2):
            x = x * x * x
        return x

    monkeypatch.setattr("adcompiler.targets.native.KNOWN_NUMBA", ((0, 1), (0, 2)))
    monkeypatch.delattr(internals, "cached_dispatcher")
    assert ad.grad(cubed, target="numba")(1.0) == 9.0 and launches == [True]


def test_numba_keeps_its_own_counter():
    def squared(x):
        for _ in range(3):
            x = x * x
        return x

    counter = internals.FunctionIdentity._unique_ids
    assert ad.grad(squared, target="numba")(1.0) == 8.0
    assert internals.FunctionIdentity._unique_ids is counter


def test_a_kernel_that_calls_routines_has_a_key():
    def decay(x):
        for _ in range(len(x)):
            x = np.exp(-x)
        return np.sum(x)

    module = {"__njit__": caching.njit}
    exec(ad.grad(decay, target="numba").source(np.ones(3)), module)
    assert internals.is_cached(module["decay_grad_kernel"])
