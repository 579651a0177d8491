"""Move structures between the host and the device, and compare results across them."""

import os
import sys

import numpy as np

from adcompiler.objects import structures

DEVICE = os.environ.get("ADCOMPILER_TEST_DEVICE")
ON_GPU = DEVICE == "gpu"


def is_device(value):
    return isinstance(value, sys.modules["cupy"].ndarray)


def _moved(value, leaf, seen):
    """Containers are changed in place, which keeps their sharing and their cycles."""
    if id(value) not in seen:
        seen[id(value)] = value, leaf(value)
        parts = structures.children(value)
        new = {key: _moved(part, leaf, seen) for key, part in parts.items()}
        if any(new[key] is not parts[key] for key in parts):
            if isinstance(value, tuple):
                seen[id(value)] = value, tuple.__new__(type(value), new.values())
            else:
                structures.replace(value, new)
    return seen[id(value)][1]


def to_device(tree):
    """Views of one array stay views of one array, with their strides."""
    cupy, uploads = sys.modules["cupy"], {}

    def leaf(array):
        if type(array) is not np.ndarray or array.dtype.kind not in "biufc":
            return array
        whole = array
        while isinstance(getattr(whole, "base", None), np.ndarray):
            whole = whole.base
        if whole is array or not whole.flags.forc or not array.size or whole.dtype != array.dtype:
            whole = array
        if id(whole) not in uploads:
            uploads[id(whole)] = whole, cupy.array(whole)
        if whole is array:
            return uploads[id(whole)][1]
        offset = array.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
        pointer = uploads[id(whole)][1].data + offset
        return cupy.ndarray(array.shape, array.dtype, pointer, array.strides)

    return _moved(tree, leaf, {})


def to_host(tree):
    return _moved(tree, lambda x: x.get() if is_device(x) else x, {})


def assert_same(got, expected, rtol=1e-9):
    """``got`` is ``expected`` with each array on the device, and each of Python's floats not."""
    found, wanted = (dict(structures.walk(tree)) for tree in (got, expected))
    assert found.keys() == wanted.keys()
    for path, model in wanted.items():
        value = found[path]
        if isinstance(model, (np.ndarray, np.generic, int, float, complex)):
            assert is_device(value) or not isinstance(model, np.ndarray), path
            value = value.get() if is_device(value) else value
            assert np.shape(value) == np.shape(model), path
            assert np.result_type(value) == np.result_type(model), path
            finite = np.abs(np.asarray(model * 1.0)[np.isfinite(model)])
            atol = rtol * (1e-3 + np.max(finite, initial=0))
            np.testing.assert_allclose(value, model, rtol=rtol, atol=atol, err_msg=str(path))
        else:
            assert type(value) is type(model) or isinstance(model, tuple), path
