"""Rules given by the user. Either gives both modes: the other is its transpose."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, partial
from types import FunctionType
from typing import Any

from adcompiler.custom.derivatives import checked, derivatives_of
from adcompiler.custom.linear import Leaf, Linearized, Pullback
from adcompiler.custom.opaque import Call
from adcompiler.custom.probing import away_from_zero, point_for
from adcompiler.custom.typed_rules import compile_rules
from adcompiler.dynamic.calls import call as follow
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block
from adcompiler.ir.templates import Template
from adcompiler.objects.structures import float_leaves, leaf_at
from adcompiler.runtime import dispatch
from adcompiler.specialize.core.context import Context

Definition = Callable[..., Any]

# A differential that needs its own transpose would be transposed for ever. Each order of a
# derivative may need one more, so there is room for as many as anyone takes.
_MOST_TRANSPOSITIONS = 6
_transposing: ContextVar[tuple[CustomRule, ...]] = ContextVar("transposing", default=())


def _title(rule: Definition) -> str:
    code = getattr(rule, "__code__", None)
    place = f" ({code.co_filename}:{code.co_firstlineno})" if code else ""
    return f"the rule {getattr(rule, '__name__', rule)}{place}"


def _zeros(value: Any) -> Any:
    leaves = float_leaves(value)
    return derivatives_of(value, [None] * len(leaves)) if leaves else None


class CustomRule(Linearized):
    def __init__(self, function: Any, vjp: Definition | None, jvp: Definition | None) -> None:
        super().__init__(function)
        self.vjp, self.jvp = vjp, jvp
        self._titles = {rule: _title(rule) for rule in (vjp, jvp) if rule is not None}
        self.signature = cache(self.signature)  # type: ignore[method-assign]

    def signature(self) -> inspect.Signature | None:
        """The function's own, since its defaults decide the value; a C function has the rule's."""
        declared = self.function if inspect.isfunction(self.function) else self.vjp or self.jvp
        try:
            return inspect.signature(declared) if declared else None
        except (TypeError, ValueError):
            return None

    def body(self) -> Any:
        function = self.function
        code, cells = function.__code__, function.__closure__
        twin = FunctionType(code, function.__globals__, None, function.__defaults__, cells)
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def compile_in(
        self, context: Context, call: Call, op: ops.Foreign, result: Template, body: Block
    ) -> None:
        compile_rules(context, call, op, result, body, self.vjp, self.jvp)

    def _invoke(self, rule: Definition, call: Call) -> tuple[Any, Definition]:
        result = call.apply(rule if current() is None else partial(follow, rule))
        if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
            linear = "pullback" if rule is self.vjp else "differential"
            raise TypeError(f"{self._titles[rule]} must return a pair (value, {linear})")
        return result

    def _cotangents(self, given: Any, call: Call, wanted: Sequence[Leaf]) -> list[Any]:
        assert self.vjp is not None
        title, count = self._titles[self.vjp], len(call.values)
        if not (isinstance(given, tuple) and len(given) == count):
            found = f"{len(given)}" if isinstance(given, tuple) else f"a {type(given).__name__}"
            raise TypeError(
                f"the pullback of {title} must return a tuple of {count}, with a cotangent or None "
                f"for each parameter, not {found}"
            )
        return [
            checked(given[k], path, model, f"in {title}, the cotangent of parameter {k}")
            for k, path, model in wanted
        ]

    def _tangents(self, given: Any, value: Any, rule: Definition) -> list[Any]:
        what = f"in {self._titles[rule]}, the tangent"
        return [checked(given, path, model, what) for path, model in float_leaves(value)]

    def differential(
        self, call: Call, tangents: list[Any], moving: list[Leaf]
    ) -> tuple[Any, list[Any]]:
        if self.jvp is not None:
            value, differential = self._invoke(self.jvp, call)
            return value, self._tangents(follow(differential, *tangents), value, self.jvp)
        assert self.vjp is not None
        value, pullback = self._invoke(self.vjp, call)
        if (origin := _zeros(value)) is None:
            return value, []
        given, transpose = self._transposed(pullback, (origin,), (0,))
        # A rule may be careless with a cotangent that nobody asked for.
        self._cotangents(given, call, moving)
        places = {leaf.parameter for leaf in moving}
        seeds = tuple(x if place in places else None for place, x in enumerate(tangents))
        return value, self._tangents(follow(transpose, seeds)[0], value, self.vjp)

    def pullback(self, call: Call, wanted: list[Leaf]) -> tuple[Any, Pullback]:
        if self.vjp is not None:
            value, pullback = self._invoke(self.vjp, call)

            def pulled(d: Sequence[Any]) -> list[Any]:
                return self._cotangents(follow(pullback, derivatives_of(value, d)), call, wanted)

            return value, partial(away_from_zero, pulled)
        assert self.jvp is not None
        value, differential = self._invoke(self.jvp, call)
        variables = tuple(sorted({leaf.parameter for leaf in wanted}))
        origin = tuple(map(_zeros, call.values))
        given, transpose = self._transposed(differential, origin, variables)
        self._tangents(given, value, self.jvp)

        def transposed(d: Sequence[Any]) -> list[Any]:
            gradients = follow(transpose, derivatives_of(value, d))
            found = dict(zip(variables, gradients, strict=True))
            return [leaf_at(found[leaf.parameter], leaf.path) for leaf in wanted]

        return value, transposed

    def _transposed(
        self, linear: Definition, zeros: tuple[Any, ...], variables: tuple[int, ...]
    ) -> tuple[Any, Definition]:
        """A sample of what ``linear`` gives, and its transpose."""
        if (enclosing := _transposing.get()).count(self) >= _MOST_TRANSPOSITIONS:
            refuse(
                f"the differential of {self._titles[self.jvp or linear]} applies "
                f"{name_of(self.function)} to a tangent, so it cannot be transposed",
                "give the function a vjp_rule too",
            )
        token = _transposing.set((*enclosing, self))
        try:
            point = point_for(linear, zeros)
            sample, _, transpose = dispatch.vjp(linear, point, variables, "numpy", False)
        finally:
            _transposing.reset(token)
        return sample, transpose
