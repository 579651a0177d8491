"""Hold a derivative to one route through the compiler, and see what really ran."""

import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

import numba

from adcompiler import targets
from adcompiler.dynamic.jit import regions
from adcompiler.errors import UntypableError
from adcompiler.runtime import dispatch
from adcompiler.specialize.core.requests import Gradient
from adcompiler.specialize.core.resolution import DECLINED
from adcompiler.targets.native import elementary, routines

# "default" is the typed route where the program has types, and the ledger with regions elsewhere.
ROUTES = "default", "ledger", "native"
# On "regions" just the outermost function is dynamic. Most tests in CI have no time for it.
ALL_ROUTES = (*ROUTES, "regions")
# Second derivatives have two more. The gradient is one region; or its two sweeps are one each.
NESTED_ROUTES = (*ROUTES, "one region", "two regions")
TARGETS = dict.fromkeys(ALL_ROUTES + NESTED_ROUTES, "numpy") | {"native": "numba"}
_compiled_routines = {}  # Each module has its own copies, which need compiling only once.


@contextmanager
def taking(route, jit=False):
    """Count the calls that are ``typed`` or ``dynamic``, and the kernels that run to their end."""
    seen, find, build, try_function = Counter(), dispatch.find, targets.build, regions.try_function

    def watched_find(*args):
        found = find(*args) if route in ("default", "native") else UntypableError("it is held back")
        seen["dynamic" if isinstance(found, UntypableError) else "typed"] += 1
        return found

    def no_gradient(ledger, callee, *call):
        is_gradient = isinstance(callee, Gradient)
        return DECLINED if is_gradient else try_function(ledger, callee, *call)

    def not_outermost(ledger, callee, *call):
        is_outermost = getattr(callee, "__name__", None) == "f"
        return DECLINED if is_outermost else try_function(ledger, callee, *call)

    def watched_build(*args, **options):
        module = build(*args, **options)
        namespace = module.functions[0].__globals__
        for name, value in namespace.items() if jit else ():
            if hasattr(value, "py_func") and (hasattr(routines, name) or hasattr(elementary, name)):
                namespace[name] = _compiled_routines.setdefault(name, value)
        if launch := namespace.get("launch"):

            def watched_launch(*args, **options):
                results = launch(*args, **options)
                seen["kernels"] += results is not None
                return results

            namespace["launch"] = watched_launch
        return module

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(dispatch, "find", watched_find))
        if route == "ledger":
            declined = mock.patch.object(regions, "try_function", lambda *_: DECLINED)
            stack.enter_context(declined)
        if route == "regions":
            stack.enter_context(mock.patch.object(regions, "try_function", not_outermost))
        if route == "two regions":
            stack.enter_context(mock.patch.object(regions, "try_function", no_gradient))
        if route == "native":
            stack.enter_context(mock.patch.object(targets, "build", watched_build))
            stack.enter_context(mock.patch.object(numba.config, "DISABLE_JIT", not jit))
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("error", ".* a kernel, so it runs on NumPy")
        yield seen
