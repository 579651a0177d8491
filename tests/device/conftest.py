"""These tests run on a stand-in for CuPy, or with ADCOMPILER_TEST_GPU=1 on the real one."""

import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from moving import ON_GPU

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("benchmarks", "tests/rules", "tests/conformance")]


@pytest.fixture(scope="module")
def cp():
    if ON_GPU:
        import cupy

        yield cupy
    else:
        import double_library

        with double_library.installed() as cupy:
            yield cupy


@pytest.fixture
def counting(cp):
    """A context manager that gives the syncs, uploads and operations of its block."""
    if ON_GPU:
        pytest.skip("only the stand-in counts")
    from double_arrays import counts

    @contextmanager
    def block():
        before, found = counts.copy(), Counter()
        yield found
        found.update(counts - before)

    return block
