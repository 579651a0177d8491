"""Compiled code with no rule runs if no derivative needs its result, or if it has a twin."""

import hashlib
import zlib

import numpy as np
import pytest
from ledger_checks import X, check, gradient, slope
from scipy.spatial import cKDTree

import adcompiler as ad

POINTS = np.random.default_rng(0).random((8, 2))


class Tree(cKDTree):
    def __init__(self, points):
        super().__init__(points)
        self.label = "near"


@pytest.mark.parametrize("kind", [cKDTree, Tree])
def test_indices_of_neighbours(kind):
    def f(x):
        tree = kind(x)
        i, j = tree.query_pairs(0.5, output_type="ndarray").T
        near = tree.query_ball_point(x[0], 0.4)
        return np.sum((x[i] - x[j]) ** 2) + np.sum(x[near] ** 3) * tree.n

    check(f, POINTS)


@pytest.mark.parametrize("read", [lambda tree: tree.maxes[0], lambda tree: tree.mins[0]])
def test_the_floats_of_a_sealed_object_are_no_constants(read):
    def f(x):
        return read(cKDTree(x, copy_data=True)) * x[0, 0]

    with pytest.raises(ad.CompileError, match="no derivative rule"):
        gradient(f, POINTS)
    with pytest.raises(ad.CompileError, match="no derivative rule"):
        slope(f, POINTS, POINTS)


def in_a_loop(read, sealed, weight):
    total = 0.0
    for k in range(40):
        total += weight * read(sealed) * k
    return total


@pytest.mark.parametrize(
    ("seal", "read"),
    [(cKDTree, lambda tree: tree.maxes[0]), (np.ndarray.tobytes, lambda x: np.frombuffer(x)[0])],
)
def test_nor_does_a_region_take_them_for_constants(seal, read):
    with pytest.raises(ad.CompileError):
        gradient(lambda x: in_a_loop(read, seal(x), x[0, 0]), POINTS)


def incrementally(x):
    hasher = hashlib.sha256()
    hasher.update(x.tobytes())
    return hasher.digest()


@pytest.mark.parametrize(
    "key_of",
    [
        lambda x: hashlib.md5(x.tobytes()).hexdigest()[:6],
        lambda x: int(hashlib.blake2b(x).hexdigest(), 16),
        lambda x: zlib.crc32(b"v1" + x.tobytes()),
        lambda x: hash(x.tobytes()),
        incrementally,
    ],
)
def test_a_warm_table_that_is_keyed_on_a_hash(key_of):
    table = {}

    def f(x):
        return table.setdefault(key_of(x), np.sum(x**3)) + x[0]

    f(X)
    before = dict(table)
    np.testing.assert_allclose(gradient(f, X), 3 * X**2 + (np.arange(5) == 0))
    assert table == before


def test_a_hash_that_is_used_as_a_number():
    assert gradient(lambda x: x[0] * (zlib.crc32(x.tobytes()) % 1000), X)[0] == zlib.crc32(X) % 1000


@pytest.mark.parametrize(
    "read",
    [
        lambda bits: np.frombuffer(bits)[0],
        lambda bits: np.frombuffer(bits[:8] + b"")[0],
        lambda bits: np.frombuffer(bytes.fromhex(bits.hex()))[0],
        lambda bits: np.frombuffer(zlib.decompress(zlib.compress(bits)))[0],
        lambda bits: np.frombuffer(b"".join([bits]))[0],
        lambda bits: np.frombuffer(bytes(bits))[0],
        lambda bits: memoryview(bits).cast("d")[0],
    ],
)
def test_floats_do_not_come_back_from_bytes(read):
    with pytest.raises(ad.CompileError):
        gradient(lambda x: read(x.tobytes()) * x[1], X)


def test_an_accelerator_is_differentiated_through_its_twin():
    bottleneck = pytest.importorskip("bottleneck")
    check(lambda x: bottleneck.nanstd(x) * np.nansum(bottleneck.move_mean(x * x, 2)))


def test_an_index_of_rank_zero_selects_a_copy():
    def f(x):
        table = np.outer(x, x)
        row = table[np.array(1)]
        row *= 2.0
        table[np.array(2), 1:] = x[np.array(3)]
        return np.sum(row * table[1] * table[:, np.array(1)])

    check(f)


class Strict(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        assert "out" not in options
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)


def test_a_hook_is_not_given_an_output_of_none():
    check(lambda x: np.add.reduce(np.sin(x.view(Strict), out=None).view(Strict), out=None))


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        super().__array_finalize__(source)
        self.__dict__.update(getattr(source, "__dict__", {}))


def test_the_attributes_of_a_subclass():
    def f(x):
        tagged = (x * x).view(Tagged)
        tagged.scale = x[0]
        doubled = 2 * tagged
        return float(np.asarray(doubled)[1] * vars(doubled)["scale"] * doubled.__dict__["scale"])

    check(f)
