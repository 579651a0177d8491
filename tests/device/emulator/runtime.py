"""The CUDA runtime and driver, as far as CuPy uses them.

CuPy's compiled modules find each other's C functions in the table ``__pyx_capi__`` when they are
imported. So the entries of the two modules that wrap CUDA are replaced before the rest is loaded.
"""

import ctypes
import importlib
import math
import re
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p, py_object
from functools import cache
from typing import NamedTuple

import numpy as np

from emulator import building
from emulator.building import settings

PROPERTIES = {"name": b"emulator", "major": 9, "minor": 0, "warpSize": 32}
PROPERTIES |= {"multiProcessorCount": 132, "maxThreadsPerBlock": 1024}
PROPERTIES |= {"maxGridSize": (2**31 - 1, 65535, 65535)}
_ATTRIBUTES = {1: 1024, 5: 2**31 - 1, 8: 49152, 10: 32, 16: 132, 75: 9, 76: 0}  # By cudaDeviceAttr.
_VERSION = 13000
_COPIES = {1: "upload", 2: "download"}  # By cudaMemcpyKind.
_ITEM_SIZES = {"bool": 1, "char": 1, "short": 2, "float16": 2, "int": 4, "float": 4}


class Event(NamedTuple):
    kind: str  # "kernel", "library", "fill", "copy", "upload" or "download"
    name: str = ""
    blocks: int = 0


class Events(list):
    def _count(self, *kinds):
        return sum(event.kind in kinds for event in self)

    @property
    def waits(self):
        return self._count("download")

    @property
    def uploads(self):
        return self._count("upload")

    @property
    def launches(self):
        """Whatever the host must ask for: a library's call counts as one, and so does a copy."""
        return len(self)


hazards = []  # Descriptions of what CUDA leaves undefined.
_recordings = []
_handles = [None]  # Modules and kernels. CuPy knows each by its place here.


@contextmanager
def recording():
    """Gives a list of all that the device is asked to do within the block."""
    _recordings.append(events := Events())
    try:
        yield events
    finally:
        _recordings.pop()


def record(event):
    for events in _recordings:
        events.append(event)


@cache
def _native():
    return ctypes.PyDLL(str(building.runtime_library()), ctypes.RTLD_GLOBAL)


@contextmanager
def skipping_kernels():
    """Within the block nothing is built or computed, so launches of any size can be counted."""
    flag = c_bool.in_dll(_native(), "skips_kernels")
    flag.value = settings.skips_kernels = True
    try:
        yield
    finally:
        flag.value = settings.skips_kernels = False


def memory_at(address, count, dtype):
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address or 1), dtype)


def strided_at(address, shape, strides, dtype):
    return np.lib.stride_tricks.as_strided(memory_at(address, 1, dtype), shape, strides)


# Kernels


class Kernel:
    def __init__(self, source, name):
        self.name, self._source = name, source
        self._has_barriers = bool(re.search("__syncthreads|__syncwarp|_sync\\(", source.text))
        # The arrays of an elementwise kernel that are not raw: place, constness, type and rank.
        header = re.search(rf"void {re.escape(name)}\((.*?CIndexer<.*?)\) ?{{", source.text)
        parameters = re.split(r", (?=[A-Za-z])", header[1]) if header else []
        arrays = [re.match(r"(const )?CArray<(.*?), (\d+),.*> _raw_", x) for x in parameters]
        self._arrays = [(k, *x.groups()) for k, x in enumerate(arrays) if x]

    def _check_overlap(self, arguments):
        slots = memory_at(arguments, self._arrays[-1][0] + 1, np.uintp).tolist()
        read, written = [], []
        for place, is_const, type_, rank in self._arrays:
            address, _, *rest = memory_at(slots[place], 2 + 2 * int(rank), np.int64).tolist()
            size = _ITEM_SIZES.get(re.findall(r"\w+", type_)[-1], 8) * (1 + ("complex" in type_))
            view = strided_at(address, rest[: int(rank)], rest[int(rank) :], f"V{size}")
            (read if is_const else written).append(view)
        for target in written:
            for source in read + written:
                is_same = (source.ctypes.data, source.strides) == (
                    target.ctypes.data,
                    target.strides,
                )
                if not is_same and np.shares_memory(source, target):
                    hazards.append(f"the kernel {self.name} writes memory that it also reads")

    def launch(self, extents, arguments):
        record(Event("kernel", self.name, math.prod(extents[:3])))
        if not settings.skips_kernels:
            if self._arrays and not self._has_barriers:
                self._check_overlap(arguments)
            function = getattr(self._source.library, self._source.names[self.name])
            dimensions = (c_uint * 6)(*extents)
            _native().run_grid(function, c_void_p(arguments), self._has_barriers, dimensions)


def _new_handle(value):
    _handles.append(value)
    return len(_handles) - 1


def _launch(handle, *rest):
    *extents, _shared_memory, _stream, arguments = rest
    try:
        _handles[handle].launch(extents, arguments)
    except BaseException as error:  # It could not pass through CuPy's compiled code.
        hazards.append(f"a launch failed: {error!r}")


# Memory


def _copy(target, source, size, kind):
    record(Event(_COPIES.get(kind, "copy")))
    if size and 0 < abs(target - source) < size:
        hazards.append("a copy overlaps its source")
    if size < 4096 or not settings.skips_kernels:
        ctypes.memmove(target, source, size)


def _fill(target, byte, size):
    record(Event("fill", blocks=size // 1024))
    if not settings.skips_kernels:
        ctypes.memset(target, byte, size)


def _special_function(name, x):
    return getattr(importlib.import_module("scipy.special"), name.decode())(x)


# Installing


def _callback(function, result, *parameters):
    callback = ctypes.PYFUNCTYPE(result, *parameters)(function)
    ctypes.pythonapi.Py_IncRef(py_object(callback))  # It must outlive this module.
    return callback


def _replace(module, functions):
    for names, function in functions.items():
        for name in module.__pyx_capi__.keys() & names.split():
            capsule = py_object(module.__pyx_capi__[name])
            ctypes.pythonapi.PyCapsule_SetPointer(capsule, ctypes.cast(function, c_void_p))


def install():
    native, driver = _native(), importlib.import_module("cupy_backends.cuda.api.driver")
    special = _callback(_special_function, c_double, c_char_p, c_double)
    c_void_p.in_dll(native, "special_function").value = ctypes.cast(special, c_void_p).value
    _replace(
        driver,
        {
            "moduleLoadData": _callback(
                lambda place: _new_handle(building.sources[int(place)]), c_size_t, py_object
            ),
            "moduleGetFunction": _callback(
                lambda module, name: _new_handle(Kernel(_handles[module], name)),
                *(c_size_t, c_size_t, py_object),
            ),
            "launchKernel": _callback(_launch, py_object, c_size_t, *[c_uint] * 7, *[c_size_t] * 2),
            "funcGetAttribute": _callback(lambda which: 1024 * (which == 0), c_int, c_int),
            "moduleUnload funcSetAttribute": native.give_none,
            "ctxGetCurrent": native.give_one,
        },
    )
    runtime = importlib.import_module("cupy_backends.cuda.api.runtime")
    answers = {
        "getDevice": lambda: 0,
        "getDeviceCount": lambda: 1,
        "getDeviceProperties": lambda device: PROPERTIES,
        "deviceGetAttribute": lambda which, device=0: _ATTRIBUTES.get(which, 1),
        "streamIsCapturing": lambda stream: False,
        "eventQuery": lambda event: 0,
        **dict.fromkeys(["driverGetVersion", "runtimeGetVersion"], lambda: _VERSION),
        **dict.fromkeys(["setDevice", "deviceSynchronize", "streamSynchronize"], lambda *_: None),
    }
    vars(runtime).update(answers)  # For the parts of CuPy that are written in Python.
    _replace(
        runtime,
        {
            "driverGetVersion runtimeGetVersion": _callback(lambda: _VERSION, c_int),
            "_getCUDAMajorVersion": _callback(lambda: _VERSION // 1000, c_int),
            "deviceGetAttribute": _callback(answers["deviceGetAttribute"], c_int, c_int),
            "getDeviceProperties": _callback(answers["getDeviceProperties"], py_object, c_int),
            "eventQuery": _callback(answers["eventQuery"], py_object, c_size_t),
            "memcpy memcpyAsync": _callback(_copy, py_object, *[c_size_t] * 3, c_int),
            "memset memsetAsync": _callback(_fill, py_object, c_size_t, c_int, c_size_t),
            "malloc hostAlloc": native.allocate,
            "free freeHost": native.release,
            "getDevice pointerGetMemoryType streamIsCapturing": native.give_zero,
            "getDeviceCount": native.give_one,
            "eventCreate eventCreateWithFlags streamCreate": native.give_handle,
            "deviceSynchronize streamSynchronize eventSynchronize setDevice": native.give_none,
            "_ensure_context eventDestroy eventRecord streamDestroy": native.give_none,
        },
    )
