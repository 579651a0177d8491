"""Everything else in ``scipy.optimize`` is refused, although its source could be followed.

A search moves by comparing values, and stops as soon as the value has settled. So the derivative of
its steps says nothing about that of its answer: for a bisection, it is 0.
"""

from __future__ import annotations

from types import FunctionType, SimpleNamespace
from typing import Any

from scipy import optimize
from scipy.sparse import linalg

from adcompiler.dynamic.calls import Args, Keywords, at_run_time
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.solvers.core.solving import SOLVERS, NoDerivativeError, Solve, differentiated
from adcompiler.solvers.minima import fits, linear_programs, minimizers  # noqa: F401  (rules)
from adcompiler.solvers.roots import finders  # noqa: F401  (rules)
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler_rules.unsupported import UNSUPPORTED

_CAUSE = "it searches for its result, and the steps of a search do not have its derivative"
_REMEDY = (
    "use a solver that is differentiated, such as minimize or root, give the function a rule with "
    "ad.vjp_rule, or apply ad.stop_gradient to the result"
)
# The modules, classes and functions that only hold data or evaluate a formula.
_FORMULAS = {"_constraints", "_numdiff", "_differentiable_functions", "_hessian_update_strategy"}
_FORMULAS |= {"OptimizeResult", "RootResults", "MemoizeJac", "LbfgsInvHessProduct"}
_FORMULAS |= set("approx_fprime check_grad rosen rosen_der rosen_hess rosen_hess_prod".split())
_FORMULAS |= {"show_options", "linprog_verbose_callback"}
_SEARCHING = "scipy.optimize.", "scipy.sparse.linalg._eigen.lobpcg."


def _is_search(function: Any) -> bool:
    if type(function) is not FunctionType or function in SOLVERS:
        return False
    path = f"{function.__module__}.{function.__qualname__}"
    return path.startswith(_SEARCHING) and _FORMULAS.isdisjoint(path.split("."))


def _without_derivative(solve: Solve, given: SimpleNamespace) -> Any:
    solve.run(None)
    raise NoDerivativeError(_CAUSE, _REMEDY)


@handles_any(Step.SEARCH)
def _intercept(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not (_is_search(function) and reaches_active(ledger, [*args, *kwargs.values(), function])):
        return DECLINED
    if "." in function.__qualname__:  # A method or a closure, whose result may be anywhere.
        refuse(f"{function.__qualname__} has no derivative: {_CAUSE}", _REMEDY)
    return differentiated(ledger, (function, args, kwargs), _without_derivative, {})


for _module in optimize, linalg:
    for _name in _module.__all__:
        if _is_search(_function := getattr(_module, _name)):
            at_run_time(_function, reason=_CAUSE)
            UNSUPPORTED[f"{_module.__name__}.{_name}"] = _CAUSE
