"""Other versions of a kernel, which take the same arguments and are made when a launch needs them.

- An *audited* one gives up wherever NumPy might warn, for a program that listens for warnings.
- A *fitted* one has the short axes of the first launch compiled in, such as the 3 of an ``(n, 3)``
  array, so that they are unrolled. Other extents there go to the general kernel, so a derivative
  compiles at most twice however many shapes it meets.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from adcompiler.compiling import compiling, with_large_stack
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block
from adcompiler.ir.types import Array
from adcompiler.optimize.fusion.nodes import NoKernelError
from adcompiler.optimize.fusion.views import SHORT
from adcompiler.targets.native.lowering import Axis, Kernel, lower
from adcompiler.targets.native.regions import FAULTS, is_too_long, warn_of_fault
from adcompiler.transform.vectorizing.sizes import Sizes

# With fewer elements in its busiest operation, a launch is likely a trial on small data, whose
# extents say nothing about those to come.
_FEWEST_ELEMENTS = 1000

Args = tuple[Any, ...]
Fixed = tuple[tuple[Axis, int], ...]
# The function, and the ``written``, ``fragile`` and ``buffers`` with which to launch it.
Variant = tuple[Any, tuple[int, ...], tuple[int, ...], int]


class Variants:
    def __init__(self, kernel: Kernel, name: str, define: Callable[[Kernel, str], Any]) -> None:
        self._kernel, self._name, self._define = kernel, name, define
        self._fixed: Fixed | None = None
        self._made: dict[tuple[bool, bool], Variant | None] = {(False, False): None}

    def __call__(self, args: Args, audited: bool) -> Variant | None:
        """None stands for the general kernel."""
        if self._fixed is None:
            self._fixed = _short_axes(self._kernel, args)
        fits = bool(self._fixed)
        for (place, axis), size in self._fixed:
            fits &= _shape(args[place])[axis] == size
        return self._variant(self._fixed if fits else (), audited)

    def _variant(self, fixed: Fixed, audited: bool) -> Variant | None:
        if (key := (bool(fixed), audited)) not in self._made:
            with compiling(self._name):
                self._made[key] = self._make(fixed, audited)
        return self._made[key]

    @with_large_stack
    def _make(self, fixed: Fixed, audited: bool) -> Variant | None:
        general = self._kernel
        options = general.options._replace(audited=audited, callees=tuple(general.callees))
        if not fixed:
            return self._defined(lower(general.region, options), self._name)
        try:
            kernel = lower(general.region, options._replace(fixed=fixed, stretching=False))
            if len(kernel.callees) == len(general.callees) and not is_too_long(kernel, general):
                return self._defined(kernel, f"{self._name}_fitted")
        except NoKernelError:
            pass
        except FAULTS as error:
            warn_of_fault(error)
        return self._variant((), audited)

    def _defined(self, kernel: Kernel, name: str) -> Variant:
        return self._define(kernel, name), kernel.written, kernel.fragile, kernel.buffers


def _shape(arg: Any) -> tuple[int, ...]:
    return arg if type(arg) is tuple else getattr(arg, "shape", ())


def _short_axes(kernel: Kernel, args: Args) -> Fixed:
    """The extents to compile in, if any. Those of 1 are among them, since they may be broadcast."""
    params = kernel.region.body.params
    inputs = dict(enumerate(args[: len(args) - len(kernel.callees)]))
    sizes = {
        (place, axis): size
        for place, value in inputs.items()
        for axis, size in enumerate(_shape(value))
    }
    short = {axis: size for axis, size in sizes.items() if 0 < size <= SHORT}
    if short.keys().isdisjoint(kernel.inner) and not kernel.options.stretching:
        return ()
    leaves = [inputs.get(place, ()) for place in range(len(params))]
    if _busiest(kernel.region.body, Sizes(kernel.region, leaves)) < _FEWEST_ELEMENTS:
        return ()
    return tuple(short.items())


def _busiest(block: Block, sizes: Sizes) -> int:
    """The most elements that one operation on arrays computes, over all its runs."""
    counts = [1]
    for op in block.ops:
        counts += [sizes.elements(x) for x in op.results if isinstance(x.type, Array)]
        steps = sizes.steps(op) or math.isqrt(_FEWEST_ELEMENTS) if isinstance(op, ops.Loop) else 1
        counts += [steps * _busiest(inner, sizes) for inner in op.blocks]
    return max(counts)
