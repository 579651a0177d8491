"""Build CuPy's kernels with g++. Each library is kept on disk, under a hash of its source."""

import ctypes
import hashlib
import importlib.util
import os
import re
import subprocess
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

HERE = Path(__file__).parent
# ``also_nvrtc`` is a pattern, which finds the sources that NVRTC must accept too.
settings = SimpleNamespace(also_nvrtc=None, skips_kernels=False)
sources = []  # CuPy knows each by its place here.

_IN_PRELUDE = re.compile(
    r'#include [<"]cupy/(complex.cuh|carray.cuh|atomics.cuh|math_constants.h)[>"]'
)
_DYNAMIC_SHARED = re.compile(r"extern __shared__ (?:__align__\(.*?\) )?([\w<>: ]+?) (\w+)\[\];")
_BOUNDS = r"(?:__launch_bounds__\(.*?\)\s+)?"
_KERNEL = re.compile(rf"__global__\s+{_BOUNDS}void\s+{_BOUNDS}(\w+)\s*\(")
_GENERATED_NAME = re.compile(r"\bfused\w*")
# -Og with -fwhole-program is quicker than -O0, since it drops what the kernel does not call.
_OPTIONS = """-std=c++17 -Og -fwhole-program -fPIC -w -fpermissive -fno-exceptions -fno-gnu-unique
-fno-threadsafe-statics -fno-asynchronous-unwind-tables""".split()
_LINKING = ["-shared", "-pipe", "-nostdlib", "-Wl,-Bsymbolic", "-lgcc"]


class NotEmulatedError(BaseException):
    """The emulator lacks something. No handler of ``Exception`` can take this for CuPy's."""


@cache
def _cupy_headers():
    return Path(importlib.util.find_spec("cupy").origin).parent / "_core" / "include"


def _compiler():
    return ["g++", *_OPTIONS, *(f"-I{x}" for x in (folder(), HERE / "include", _cupy_headers()))]


@cache
def folder():
    """It changes with the emulator's C++, with its options, and with the release of CuPy."""
    texts = [HERE / "runtime.cpp", *sorted((HERE / "include").rglob("*.*"))]
    texts.append(_cupy_headers().parents[1] / "_version.py")
    key = hashlib.sha256(
        b"".join([*map(Path.read_bytes, texts), *map(str.encode, _OPTIONS)])
    ).hexdigest()[:12]
    (path := HERE.parents[2] / "build" / "kernels" / key).mkdir(parents=True, exist_ok=True)
    return path


def _build(product, command, source=None):
    """Gives the compiler's errors. A process that needs the same file waits for it."""
    import fcntl  # Other systems only skip these tests.

    if not product.exists():
        with open(product.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not product.exists():
                draft = product.with_suffix(f".{os.getpid()}")
                run = subprocess.run(
                    [*command, "-o", draft], input=source, text=True, capture_output=True
                )
                if run.returncode:
                    return "\n".join(x for x in run.stderr.splitlines() if "error" in x)
                draft.replace(product)
    return None


def runtime_library():
    library, header = folder() / "runtime.so", folder() / "prelude.h.gch"
    for errors in (
        _build(library, ["g++", "-O2", "-shared", "-fPIC", HERE / "runtime.cpp"]),
        _build(header, [*_compiler(), "-x", "c++-header", HERE / "include" / "prelude.h"]),
    ):
        assert errors is None, errors
    return library


class Source:
    """The text of one of CuPy's modules as C++, with a function to launch each of its kernels."""

    def __init__(self, source, options, templates):
        self.names = {
            name: f"launch{k}" for k, name in enumerate(templates or _KERNEL.findall(source))
        }
        defines = [f"#define {x[2:].replace('=', ' ', 1)}" for x in options if x.startswith("-D")]
        source = _DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)dynamic_shared_memory;", source)
        source = source.replace("static __shared__", "__shared__")
        launchers = [
            f"EXPORTED void {launcher}(void** given) {{ call_with({name}, given); }}"
            for name, launcher in self.names.items()
        ]
        self.text = "\n".join([*defines, _IN_PRELUDE.sub("", source), *launchers, ""])

    @cached_property
    def library(self):
        text = _GENERATED_NAME.sub("fused", self.text)  # Most differ in nothing but their number.
        path = folder() / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.so"
        command = [*_compiler(), "-include", "prelude.h", "-x", "c++", "-", *_LINKING]
        if (errors := _build(path, command, text)) is not None:
            raise NotEmulatedError(f"g++ cannot compile this kernel:\n{errors}")
        return ctypes.CDLL(str(path))


def install():
    from cupy.cuda import compiler, function

    original = compiler._compile_module_with_cache
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"

    def check_with_nvrtc(source, options, keywords):
        with mock.patch.object(compiler, "function"):  # Nothing can load what it makes.
            original(source, options, **keywords)

    def compile_module(text, options=(), **keywords):
        if settings.also_nvrtc and re.search(settings.also_nvrtc, text):
            check_with_nvrtc(text, options, keywords)
        source = Source(text, options, keywords.get("name_expressions"))
        try:
            if not settings.skips_kernels:
                assert source.library
        except NotEmulatedError:
            check_with_nvrtc(text, options, keywords)  # If the fault is the kernel's, this raises.
            raise
        sources.append(source)
        module = function.Module()
        module.load(str(len(sources) - 1).encode())
        module._set_mapping({name: name for name in source.names})
        return module

    compiler._compile_module_with_cache = compile_module
