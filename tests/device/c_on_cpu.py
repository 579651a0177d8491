"""Run the C of a kernel on vectors: through g++, or for straight-line code through NumPy.

g++ takes a third of a second a kernel, which thousands of kernels cannot afford.
"""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import special

settings = SimpleNamespace(always_compiles=False)
CACHE = Path(__file__).parents[2] / "build" / "kernels"
DTYPES = {"bool": bool, "int": np.int32, "long long": np.int64, "float": np.float32}
DTYPES |= {"double": float, "complex<float>": np.complex64, "complex<double>": complex}
DTYPES = {name: np.dtype(dtype) for name, dtype in DTYPES.items()}
C_TYPES = {dtype: name for name, dtype in DTYPES.items()}


def run(operation, preamble, values, written, raw=(), placeholders=None):
    """Update the vectors in ``values`` that are named in ``written``."""
    size = values[written[0]].size
    if raw or placeholders or settings.always_compiles:
        layout = tuple((name, x.dtype, name in written, name in raw) for name, x in values.items())
        function = _compiled(operation, preamble, layout, tuple((placeholders or {}).items()))
        function(ctypes.c_long(size), *(ctypes.c_void_p(x.ctypes.data) for x in values.values()))
        return
    scope = _FUNCTIONS | values
    with np.errstate(all="ignore"):
        exec(_translated(preamble + operation), scope)
    for name in written:
        assert np.result_type(scope[name]) == values[name].dtype, f"{name} changes its type"
        values[name] = np.broadcast_to(scope[name], size)


@functools.cache
def _compiled(operation, preamble, layout, placeholders):
    lines = ["#include <cmath>", "#include <complex>", "using namespace std;", "#define __device__"]
    lines += [f"typedef {C_TYPES[dtype]} {name};" for name, dtype in placeholders]
    pointers = "".join(f", {C_TYPES[dtype]}* _{name}" for name, dtype, _, _ in layout)
    lines += [preamble, f'extern "C" void run(long _size{pointers}) {{']
    lines.append("for (ptrdiff_t i = 0; i < _size; ++i) {")
    for name, dtype, written, raw in layout:
        declared = f"{'' if written else 'const '}{C_TYPES[dtype]}"
        lines.append(
            f"{declared}* {name} = _{name};" if raw else f"{declared}& {name} = _{name}[i];"
        )
    source = "\n".join([*lines, operation, "}}"])
    library = CACHE / f"{hashlib.sha256(source.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        command = ["g++", "-shared", "-fPIC", "-w", "-x", "c++", "-", "-o", draft]
        subprocess.run(command, input=source, text=True, check=True)
        draft.replace(library)
    return ctypes.CDLL(str(library)).run


# From C to NumPy. Every literal keeps its type, so that promotion is C's.

_SAME = """exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh asin acos atan
asinh acosh atanh atan2 pow fabs floor ceil trunc rint hypot copysign fmax fmin conj""".split()
_FUNCTIONS = {name: getattr(np, name) for name in _SAME}
_FUNCTIONS |= {"erf": special.erf, "erfc": special.erfc, "lgamma": special.gammaln, "np": np}
_FUNCTIONS |= {"true": np.True_, "false": np.False_}
_FUNCTIONS["cast"] = lambda dtype, x, *y: np.asarray(complex(x, *y) if y else x).astype(dtype)

_TYPE = r"(?:complex<\w+>|long long|\b(?:bool|int|float|double)\b)"
_TOKEN = re.compile(rf"\({_TYPE}\)|{_TYPE}|\d[\d.]*(?:e[-+]?\d+)?(?:f|LL)?|\w+|[<>=!]=|&&|\|\||\S")
_LEVELS = [["||"], ["&&"], ["==", "!="], ["<", ">", "<=", ">="], ["+", "-"], ["*", "/"]]


class _Expression:
    def __init__(self, text):
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.python = self.conditional()
        assert self.tokens == [""], f"cannot read {text}"

    def take(self, *choices):
        return self.tokens.pop() if self.tokens[-1] in choices else None

    def conditional(self):
        condition = self.binary(0)
        if not self.take("?"):
            return condition
        first = self.conditional()
        assert self.take(":")
        return f"np.where({condition}, {first}, {self.conditional()})"

    def binary(self, level):
        if level == len(_LEVELS):
            return self.primary()
        left = self.binary(level + 1)
        while sign := self.take(*_LEVELS[level]):
            left = f"({left} {sign[0] if level < 2 else sign} {self.binary(level + 1)})"
        return left

    def arguments(self):
        assert self.take("(")
        found = [self.conditional()]
        while self.take(","):
            found.append(self.conditional())
        assert self.take(")")
        return ", ".join(found)

    def primary(self):
        if self.tokens[-1] == "(":
            return f"({self.arguments()})"
        token = self.tokens.pop()
        if token in "-!":
            return f"({'-' if token == '-' else '~'}{self.primary()})"
        if token.strip("()") in DTYPES:
            return f"cast({DTYPES[token.strip('()')].name!r}, {self.arguments()})"
        if token[0].isdigit():
            digits, is_whole = token.rstrip("fL"), token.rstrip("L").isdigit()
            bits = 64 if token[-1] == "L" or (token[-1] != "f" and not is_whole) else 32
            return f"np.{'int' if is_whole else 'float'}{bits}({digits})"
        return f"{token}({self.arguments()})" if self.tokens[-1] == "(" else token


@functools.cache
def _translated(code):
    lines, indent = [], ""
    for statement in filter(None, map(str.strip, re.findall(r"[^;{}]*[;{}]", code))):
        if function := re.fullmatch(rf"__device__ {_TYPE} (\w+)\((.*)\) \{{", statement):
            names = [parameter.split()[-1] for parameter in function[2].split(",")]
            lines.append(f"def {function[1]}({', '.join(names)}):")
            indent = "    "
        elif statement == "}":
            indent = ""
        elif statement.startswith("return "):
            lines.append(f"{indent}return {_Expression(statement[7:-1]).python}")
        else:
            kind, name, sign, text = re.fullmatch(
                rf"(?:const ({_TYPE}) )?(\w+) ([-+]?)= (.*);", statement
            ).groups()
            value = _Expression(f"{name} {sign} ({text})" if sign else text).python
            lines.append(f"{indent}{name} = {value}")
            if kind:
                lines.append(f"{indent}assert np.result_type({name}) == {DTYPES[kind].name!r}")
    return compile("\n".join(lines), "<kernel>", "exec")
