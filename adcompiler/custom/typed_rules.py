"""Compile a user's rule to typed IR, so that it is inlined as a library's rules are.

The rule is typed where its function is called, and its linear function straight after, on new
variables that stand for the derivatives. For

    def rule(x):
        y = f(x)
        return y, lambda d: (d * y,)

that gives the *first part* ``y = f(x)`` and the *linear part* ``d * y``. Reverse mode puts one in
each sweep, and saves what the second reads. For the mode that has no rule the linear part is
transposed, by taking its own reverse derivative at zero.

Whatever is in doubt is left to ``rules.py``, which calls the rule as Python and makes every check
there: a rule with effects or with no type, a result of the wrong structure, and a linear part that
looks at its argument, as an iteration with a tolerance does.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.custom import inlining
from adcompiler.custom.linear import FlatRule
from adcompiler.custom.linearity import is_linear
from adcompiler.custom.opaque import Call, operands_at, rank_if_known
from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Block, Function, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import (
    BOOL,
    Array,
    Numeric,
    Type,
    accepts,
    dtype_of,
    is_differentiable,
    is_unranked,
    rank_of,
)
from adcompiler.objects.structures import Path
from adcompiler.runtime.boundary import leaves_of, map_layout, parts_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value
from adcompiler.specialize.datamodel.layouts import value_of_layout
from adcompiler.transform import calculus

Definition = Callable[..., Any]


@dataclass
class _Parts:
    """One rule. ``block`` takes the call's operands and then the derivatives that go in.

    Its first part ends at ``split``. It gives the call's results, and then the derivatives that
    come out, with ``NONE`` for zero. ``misfits`` are the places among those that have a wrong form.
    """

    block: Block
    split: int
    misfits: set[int]
    title: str


@dataclass
class _Open:
    """A call whose rules are being typed. ``repeats`` are their calls on the same arguments."""

    call: Call
    flat: FlatRule
    repeats: list[ops.Foreign] = field(default_factory=list)


_open: ContextVar[tuple[_Open, ...]] = ContextVar("open", default=())


def compile_rules(
    context: Context,
    call: Call,
    op: ops.Foreign,
    result: Template,
    body: Block,
    vjp: Definition | None,
    jvp: Definition | None,
) -> None:
    """Give ``op`` its typed rule, if the function's ``body`` and each rule allow."""
    flat, enclosing = op.rule, _open.get()
    types = [x for _, x in leaves_of(result) if x is not None]
    forms = [*types, *(x.type for x in op.args[: op.visible])]
    assert isinstance(flat, FlatRule)
    if not inlining.is_self_contained(body) or any(map(inlining.has_no_axes, forms)):
        return
    if enclosing and enclosing[-1].flat.owner is flat.owner and enclosing[-1].call == call:
        enclosing[-1].repeats.append(op)
        op.effect = False
        return
    rules: dict[str, _Parts] = {}
    current = _Open(call, flat)
    # A rule that calls its function on other arguments would be typed for ever.
    if not any(x.flat.owner is flat.owner for x in enclosing):
        token = _open.set((*enclosing, current))
        try:
            for mode, rule in ("vjp", vjp), ("jvp", jvp):
                if rule is not None:
                    if (parts := _typed(context, call, op, result, rule, mode)) is None:
                        return
                    rules[mode] = parts
        finally:
            _open.reset(token)
    before = list(op.args), op.positional, op.effect, op.reads
    inlining.pass_free_variables(op, [body, *(x.block for x in rules.values())])
    for repeat in current.repeats:
        repeat.args, repeat.positional, repeat.reads = list(op.args), op.positional, op.reads
        repeat.function = repeat.rule = flat
    for parts in rules.values():
        parts.block = inlining.closed(parts.block, op.args)
    floats = [k for k, x in enumerate(op.args[: op.visible]) if is_differentiable(x.type)]
    flat.typed = _TypedRule(inlining.closed(body, op.args), rules, floats, types)
    if not all(_is_linear(x, len(op.args)) for x in rules.values()):
        flat.typed, (op.args, op.positional, op.effect, op.reads) = None, before


def _typed(
    context: Context, call: Call, op: ops.Foreign, result: Template, rule: Definition, mode: str
) -> _Parts | None:
    assert isinstance(op.rule, FlatRule)
    given = operands_at(tuple(op.rule.arguments.values), op.args)
    arguments = map_layout(given, lambda x: x and x.type)
    seeds: list[Var] = []
    split = 0

    def derivatives(layout: Template) -> Value:
        def seed(type_: Type | None) -> Operand | None:
            if type_ is None or not is_differentiable(type_):
                return None
            seeds.append(Var(calculus.derivative_type(type_)))
            builder = Builder(context.builder.block, context.builder.origin, derivative=True)
            return calculus.like_value(builder, seeds[-1], type_)

        count, filled = len(seeds), map_layout(layout, seed)
        return value_of_layout(context, filled) if len(seeds) > count else NONE

    def run() -> Value:
        nonlocal split
        pair = call.apply(partial(context.apply, rule))
        if not (isinstance(pair, Tuple) and len(pair.parts) == 2):
            raise UntypableError("a rule must return a pair")
        split = len(context.builder.block.ops)
        inputs = map(derivatives, [result] if mode == "vjp" else arguments)
        return Tuple((pair.parts[0], context.call(pair.parts[1], list(inputs), {})))

    if (found := inlining.typed_alone(context, rule, run)) is None:
        return None
    layout, block = found
    value, linear = operands_at(layout, block.results)
    if _form(value) != _form(result):
        return None
    by_path = dict(leaves_of(value))  # Keys and attributes may be in another order.
    values = [by_path[path] for path, x in leaves_of(result) if x is not None]
    types = [x for _, x in leaves_of(result) if x is not None]
    if not all(_can_stand_for(x.type, type_) for x, type_ in zip(values, types, strict=True)):
        return None
    if mode == "vjp" and not (isinstance(linear, tuple) and len(linear) == len(arguments)):
        return None
    models = leaves_of(arguments if mode == "vjp" else result)
    outputs = [_derivative_at(linear, path, x) for path, x in models if x and is_differentiable(x)]
    block.params, block.results = seeds, [*values, *(x or NONE for x in outputs)]
    for step in _on_derivatives(block):  # The call is what a derivative belongs to.
        step.origin = context.builder.origin
    return _Parts(block, split, {k for k, x in enumerate(outputs) if x is None}, _title(rule))


def _title(rule: Definition) -> str:
    """It is written into compiled modules, so it names no folder."""
    code = getattr(rule, "__code__", None)
    place = f" ({PurePath(code.co_filename).name}:{code.co_firstlineno})" if code else ""
    return f"the rule {getattr(rule, '__name__', type(rule).__name__)}{place}"


def _form(layout: Template) -> Template:
    return map_layout(layout, lambda x: x is None)


def _can_stand_for(given: Type, declared: Type) -> bool:
    if not (isinstance(given, Numeric) and type(given) is type(declared)):
        return False
    if isinstance(given, Array) or is_differentiable(given):
        return given.dtype == dtype_of(declared) and rank_if_known(given) == rank_if_known(declared)
    return accepts(declared, given)


def _derivative_at(tree: Template, path: Path, model: Type) -> Operand | None:
    """It is ``NONE`` for zero, and None if it does not have the model's form."""
    for key in path:
        if tree is not None:
            if key not in (parts := parts_of(tree) or {}):
                return None
            tree = parts[key]
    if tree is None:
        return NONE
    if not (isinstance(tree, Operand) and isinstance(tree.type, Numeric)):
        return None
    fits = is_unranked(tree.type, model) or (
        type(tree.type) is type(model) and rank_of(tree.type) == rank_of(model)
    )
    return tree if fits and np.can_cast(tree.type.dtype, dtype_of(model), "same_kind") else None


def _is_linear(parts: _Parts, count: int) -> bool:
    block = parts.block.clone({})
    return is_linear(Block(block.params[count:], block.ops[parts.split :]))


class _TypedRule:
    """``floats`` are the positions of the operands that the rules give derivatives for."""

    def __init__(
        self, body: Block, rules: dict[str, _Parts], floats: list[int], types: list[Type]
    ) -> None:
        self.body, self._rules, self._floats, self._types = body, rules, floats, types

    def value(self) -> Block:
        block = inlining.expanded(self.body.clone({}))
        inlining.as_results(block, self._types)
        return block

    def with_tangents(self, active: Sequence[int]) -> Block | None:
        if (pair := self._parts("jvp", active)) is None:
            return None
        first, linear = pair
        return Block(
            first.params + linear.params, first.ops + linear.ops, first.results + linear.results
        )

    def with_pullback(self, active: Sequence[int]) -> tuple[Block, Block] | None:
        if (pair := self._parts("vjp", active)) is None:
            return None
        first, linear = pair
        saved = linear.free_variables()
        first.results += saved
        return first, inlining.closed(linear, saved)

    def _parts(self, mode: str, active: Sequence[int]) -> tuple[Block, Block] | None:
        """The first part, and a linear part for this mode that reads variables of the first."""
        if not self._rules:
            return None
        written = mode if mode in self._rules else next(iter(self._rules))
        parts, count, size = self._rules[written], len(self.body.params), len(self._types)
        block = parts.block.clone({})
        first = Block(block.params[:count], block.ops[: parts.split], block.results[:size])
        seeds, outputs = block.params[count:], dict(enumerate(block.results[size:]))
        origin = block.ops[-1].origin if block.ops else None
        builder = Builder(linear := Block(seeds), origin, derivative=True)

        arguments: list[Operand] = [first.params[k] for k in active]
        results = [x for x in first.results if is_differentiable(x.type)]
        chosen = [self._floats.index(k) for k in active]
        if written == "vjp":
            domain, models, outputs = results, arguments, {k: outputs[k] for k in chosen}
        else:
            domain, models, linear.params = arguments, results, [seeds[k] for k in chosen]
            pairs = zip(seeds, self._floats, strict=True)
            block.substitute(
                {d: calculus.zero(builder, first.params[k]) for d, k in pairs if k not in active}
            )
            outputs = dict(enumerate(block.results[size:]))
        if not parts.misfits.isdisjoint(outputs):
            return None
        linear.ops += block.ops[parts.split :]
        what = f"in {parts.title}, a {'cotangent' if written == 'vjp' else 'tangent'}"
        for d, model in zip(outputs.values(), models, strict=True):
            linear.results.append(_checked(builder, d, model, what))
        inlining.as_results(first, self._types)
        if written == mode:
            return first, linear
        if any(isinstance(op, ops.Foreign) for op in _on_derivatives(linear)):
            return None  # That rule may be this one, whose transpose would then need itself.
        return first, _transposed(first, linear, domain, origin)


def _checked(builder: Builder, d: Operand, model: Operand, what: str) -> Operand:
    """A derivative in the dtype of its value. The code raises if it has another shape."""
    if d == NONE:
        return calculus.zero(builder, model)
    with builder.inside(failure := Block()):
        cause = f"{what} does not have the shape of its value"
        calculus.inline(builder, lambda context: context.emit_raise(ValueError, cause))
    if is_unranked(d.type, model.type):
        shapes: list[Operand] = [builder.shape_of(d), builder.shape_of(model)]
        builder.branch(
            builder.value(ops.Call(shapes, operator.ne, (HOLE, HOLE)), BOOL), failure, Block()
        )
    for axis in range(0 if is_unranked(d.type, model.type) else rank_of(model.type)):
        extents = (builder.extent(builder.shape_of(x), axis) for x in (d, model))
        builder.branch(builder.map(operator.ne, *extents), failure.clone({}), Block())
    return calculus.with_rank(builder, calculus.with_dtype(builder, d, model.type), model)


def _on_derivatives(block: Block) -> list[Op]:
    """The operations that are given a value which depends on the block's parameters."""
    function = Function("rule", Block([*block.params, *block.free_variables()], block.ops))
    made = [var for inner in block.all_blocks() for var in inner.definitions()]
    varied = Activity(function, Aliases(function), block.params, made, checked=False)
    return [op for op in block.walk() if any(arg in varied for arg in op.args)]


def _transposed(
    first: Block, linear: Block, domain: Sequence[Operand], origin: Origin | None
) -> Block:
    """``domain`` holds values that are shaped like the parameters of ``linear``.

    The first part gains a run of ``linear`` on zeros, which raises whatever it is going to. So the
    transpose needs no checks, and keeps only the operations whose results it reads.
    """
    trial, builder = linear.clone({}), Builder(first, origin, derivative=True)
    trial.substitute(
        {d: calculus.zero(builder, x) for d, x in zip(trial.params, domain, strict=True)}
    )
    first.ops += trial.ops
    linear.ops = [op for op in linear.ops if not _only_raises(op)]
    for op in linear.walk():
        op.derivative = True
    seeds = [Var(calculus.derivative_type(x.type)) for x in linear.results]
    builder = Builder(Block(seeds), origin, derivative=True)
    zeros = [calculus.zero(builder, x) for x in domain]
    op = ops.Differentiate([*zeros, *seeds], "reverse", len(seeds), blocks=[linear])
    found = builder.emit(op, *(x.type for x in (*linear.results, *linear.params)))
    builder.block.results = list(variables(found[len(seeds) :]))
    return builder.block


def _only_raises(op: Op) -> bool:
    arms = [arm for arm in op.blocks if arm.ops] if isinstance(op, ops.If) else []
    return len(arms) == 1 and not op.results and isinstance(arms[0].ops[-1], ops.Raise)
