"""Collect the calls on which the generic test checks each rule, from the files of ``examples/``.

An example is an expression over named inputs, and counts for every function it names. A file sets:

EXAMPLES      Text with one example a line, or several with semicolons between them.
INPUTS        Optional: inputs of its own, beside ``STANDARD_INPUTS``. Floats are differentiated.
NAMESPACE     Optional: modules, helper functions and constants, beside ``STANDARD_NAMESPACE``.
EXCEPTIONS    Optional: for keys of ``EXCEPTIONS`` below, a pattern that finds the examples meant.
NEEDS         Optional: for a requirement such as ``numpy>=2.1``, a pattern that finds the examples
              that need it. Any other example that cannot run fails.
DEFAULTS_FOR  Optional: modules by their prefix. An elementwise function of theirs that no example
              names is called on ``x, y, z``, or for scalars on ``s, t, r``.
"""

import ast
import cmath
import importlib.util
import math
import operator
import platform
import re
import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy
from packaging.requirements import Requirement

from adcompiler_rules.kinds import Composite, Elementwise
from adcompiler_rules.registry import key_of, registered

VERSIONS = dict(python=platform.python_version(), numpy=np.__version__, scipy=scipy.__version__)
SUBSCRIPTED = "np.s_", "np.r_", "np.c_", "np.mgrid", "np.ogrid"
EXCEPTIONS = {
    "real": "It runs on complex numbers, which its rule declines: the answer is right or refused.",
    "never_complex": "It runs on complex numbers, but has no meaningful derivative there.",
    "double": "It is too ill-conditioned to check in 32 bits.",
    "dynamic": "It has no typed form, so there is no predicted type to check.",
    "first_order": "Its second derivative is right or refused.",
    "slow": "It is checked only by `make slow`: it is costly.",
    "repetitive": "Another takes the same code, so it gets only the first check, in `make slow`.",
    "narrowing": "It rounds its result, so differences must take long steps.",
    "odd_when_empty": "On empty arrays the library fails by accident, or skips a check.",
    "odd_on_integers": "The inputs leave its domain when they are rounded to integers.",
}


def after(write, array, *args):
    """What a function that writes its first argument leaves there."""
    written = array.copy()
    write(written, *args)
    return written


UFUNC_METHODS = "outer", "reduce", "accumulate", "reduceat", "at"
STANDARD_NAMESPACE = dict(after=after, np=np, math=math, cmath=cmath, operator=operator)

_rng = np.random.default_rng(0)


def _between(low, high, *shape):
    return _rng.uniform(low, high, shape)


def _signed(*shape):
    return _between(0.3, 1.2, *shape) * _rng.choice([-1, 1], shape)


def _dominant(*stack):
    """Not symmetric, but positive definite whichever triangle is read."""
    return 0.4 * _signed(*stack, 3, 3) + np.diag([1.5, 2.5, 3.5])


STANDARD_INPUTS = {
    # In the domain of nearly every elementwise function. The arrays broadcast against each other.
    **{"s": 0.63, "t": 0.27, "r": 0.41},
    **{"x": _between(0.2, 0.8, 2, 1), "y": _between(0.2, 0.8, 3), "z": _between(0.2, 0.8, 2, 3)},
    # Of either sign.
    **{"u": _signed(3), "v": _signed(4), "w": _signed(4)},
    **{"A": _signed(3, 4), "B": _signed(4, 3), "T": _signed(2, 3, 4), "U": _signed(3, 1, 4, 3)},
    **{"M": _dominant(), "N": _dominant(), "Ms": _dominant(2)},
    "knots": np.array([-0.9, -0.2, 0.5, 0.7]),
    "i": np.array([2, 0, 2, 1]),
    "n": 2,
}


def is_float(x):
    return np.result_type(x).kind in "fc"


def leaves(result):
    return list(result) if isinstance(result, tuple | list) else [result]


@dataclass(frozen=True, eq=False)
class Example:
    text: str
    file: str
    inputs: dict
    namespace: dict
    exceptions: frozenset

    def __str__(self):
        return self.text

    @cached_property
    def names(self):
        """The names of the inputs that it uses, those that hold floats first."""
        used = {node.id for node in ast.walk(ast.parse(self.text)) if isinstance(node, ast.Name)}
        return sorted(used & self.inputs.keys(), key=lambda k: (not is_float(self.inputs[k]), k))

    @property
    def args(self):
        return tuple(self.inputs[name] for name in self.names)

    @cached_property
    def functions(self):
        """The registry's keys for the functions that it names."""
        return frozenset(self._functions())

    def _functions(self):
        for node in ast.walk(ast.parse(self.text)):
            if isinstance(node, ast.Attribute | ast.Name):
                try:
                    named = eval(ast.unparse(node), dict(self.namespace))
                    yield from map(key_of, (named, getattr(named, "__func__", named)))
                except NameError:  # It involves an input, so an attribute is an array's.
                    yield key_of(getattr(np.ndarray, getattr(node, "attr", ""), None))
            elif isinstance(node, ast.Subscript) and ast.unparse(node.value) in SUBSCRIPTED:
                yield type(eval(ast.unparse(node.value))).__getitem__
            elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
                yield np.matmul

    @cached_property
    def maps_floats_to_floats(self):
        if not any(map(is_float, self.args)):
            return False
        with warnings.catch_warnings(action="ignore"):
            return any(map(is_float, leaves(eval(self.text, self.namespace | self.inputs))))

    @property
    def names_a_composite(self):
        return any(isinstance(RULES.get(function), Composite) for function in self.functions)


def _imported(file):
    spec = importlib.util.spec_from_file_location(f"examples_{file.stem}", file)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _example(text, module):
    patterns = getattr(module, "EXCEPTIONS", {})
    assert patterns.keys() <= EXCEPTIONS.keys(), module.__file__
    return Example(
        text,
        Path(module.__file__).stem,
        STANDARD_INPUTS | getattr(module, "INPUTS", {}),
        STANDARD_NAMESPACE | getattr(module, "NAMESPACE", {}),
        frozenset(name for name, pattern in patterns.items() if re.search(pattern, text)),
    )


def _written(module):
    texts = [text.strip() for text in re.split(r"[;\n]", module.EXAMPLES)]
    needs = {need: x for need, x in getattr(module, "NEEDS", {}).items() if not _is_met(need)}
    lacking = [text for text in texts if any(re.search(x, text) for x in needs.values())]
    return [_example(text, module) for text in texts if text and text not in lacking]


def _is_met(need):
    requirement = Requirement(need)
    return requirement.specifier.contains(VERSIONS[requirement.name], prereleases=True)


def _method_call(name, ufunc, method):
    inside = "1 + y" if ufunc is np.arccosh else "y"
    if method == "at":
        rest = "[2, 0]" if ufunc.nin == 1 else "i, z.ravel()[:4]"
        return f"after({name}, {inside}, {rest})"
    if method == "reduce" and ufunc in (np.power, np.arctan2):
        # With AVX-512, NumPy 2.4 skips the middle terms of these along the innermost axis.
        return f"{name}(z.T.copy())"
    if method != "outer":
        return f"{name}(z, [0, 2, 1], 1)" if method == "reduceat" else f"{name}(z, 1)"
    takes_floats = any(types.startswith("d") for types in ufunc.types)
    return f"{name}({'v, i' if ufunc is np.ldexp else 'z, y' if takes_floats else 'i, n'})"


def _default_call(name, function, rule):
    """A call of an elementwise function, or of a ufunc's method, on the usual inputs."""
    if isinstance(function, tuple):
        return _method_call(name, *function)
    if isinstance(function, np.ufunc):
        return f"{name}({', '.join('xyz'[: function.nin])})"
    if isinstance(rule, Elementwise):
        return f"{name}({', '.join('str'[: len(rule.partials)])})"
    return None


def _defaults(modules, named):
    for module in modules:
        for prefix, library in getattr(module, "DEFAULTS_FOR", {}).items():
            members = [(f"{prefix}.{k}".lstrip("."), key_of(f)) for k, f in vars(library).items()]
            ufuncs = [(name, f) for name, f in members if isinstance(f, np.ufunc)]
            members += [(f"{k}.{m}", (f, m)) for k, f in ufuncs for m in UFUNC_METHODS]
            for name, function in members:
                if function in RULES and function not in named:
                    if text := _default_call(name, function, RULES[function]):
                        named.add(function)
                        yield _example(text, module)


_MODULES = [_imported(file) for file in sorted(Path(__file__).parent.glob("examples/*.py"))]
RULES = registered()
EXAMPLES = [example for module in _MODULES for example in _written(module)]
EXAMPLES += _defaults(_MODULES, {function for x in EXAMPLES for function in x.functions})
