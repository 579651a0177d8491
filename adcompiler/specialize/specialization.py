"""Type one call, and describe how the typed function joins the Python world around it.

``specialize`` is a partial evaluator. It interprets the function on abstract values, decides what
it can at compile time, and writes the arithmetic that is left as typed IR. An attempt that learns
something that it needed earlier starts again with a hint (``core/hints.py``).

For ``f(p) = {"y": p.a * p.b}``, the typed function takes two floats and gives one. The guards fetch
``p.a`` and ``p.b`` from each call, and the layout ``{"y": _}`` says how to build the result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from adcompiler import originals
from adcompiler.analysis.aliases import Aliases
from adcompiler.compiling import cached_property
from adcompiler.errors import NoRuleError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.nodes import NONE, Function, Operand, Undef
from adcompiler.ir.templates import HOLE, Template, leaves
from adcompiler.ir.types import FLOAT, List, has_kind, members_of
from adcompiler.ir.verify import verify
from adcompiler.specialize import any_rank
from adcompiler.specialize.core import overrides, speculation
from adcompiler.specialize.core.budget import MAX_SEARCH_STEPS
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.device import Placement
from adcompiler.specialize.core.guards import Match, Source, rows_fit
from adcompiler.specialize.core.hints import AS_PYTHON, COLD_ARMS, FIXED_LENGTHS, Hints, Restart
from adcompiler.specialize.core.misses import Misses
from adcompiler.specialize.core.observations import Feedback
from adcompiler.specialize.core.requests import Variable
from adcompiler.specialize.core.residual import checks
from adcompiler.specialize.core.values import Value, is_operand, is_rows
from adcompiler.specialize.datamodel import stores
from adcompiler.specialize.datamodel.layouts import Layouts, assemble
from adcompiler.specialize.derivatives.nested import parameter_names
from adcompiler.specialize.numpy.library import DeclinedError
from adcompiler.specialize.specializer import Specializer
from adcompiler_rules.hooks import defines

MAX_RESTARTS = 200


@dataclass
class Specialization:
    """The parameters of ``function`` are the leaves that the call reads, found at ``sources``.

    Its first results fill the holes of ``layout`` to make the value of the call. After them come
    an object and a value for each key in ``stores``: the slots of outside objects that it wrote.
    """

    function: Function
    sources: list[Source]
    arguments: dict[Source, str]  # The arguments of the call in order, with their names.
    match: Match
    misses: Misses
    layout: Template
    stores: list[Any]
    # The structure of each differentiated argument: a layout, with parameters for its float leaves.
    variables: dict[Variable, Template]
    written: tuple[bool, ...]  # For each leaf, whether it is an array or list that may be written.
    skips_handlers: bool
    fixes_lengths: bool
    placement: Placement
    feedback: Feedback | None  # If it has guesses, or lines that are left as Python.
    reads: tuple[int, ...]  # The leaves that those lines look into.

    @cached_property
    def has_effects(self) -> bool:
        return any(self.written) or any(map(speculation.is_output, self.function.body.walk()))

    def gives_up(self, error: Exception) -> bool:
        """Whether a call that raised ``error`` must be made again, on the dynamic route."""
        if isinstance(error, DeclinedError):
            return not (self.has_effects or self.stores)
        if is_misprediction := speculation.is_misprediction(error):
            if self.feedback is not None and len(error.args) == 3:
                self.feedback.report(*error.args[1:])
        # What is read ahead may raise where the call itself would not.
        may_be_early = self.feedback is not None and not self.has_effects
        return self.skips_handlers or is_misprediction or may_be_early

    @property
    def is_stale(self) -> bool:
        """Whether a run has shown how to type the call better."""
        return self.feedback is not None and self.feedback.has_learned

    @property
    def always_raises(self) -> bool:
        return self.function.body.results == [Undef(FLOAT)]

    @cached_property
    def has_loop(self) -> bool:
        return any(isinstance(op, ops.Loop) for op in self.function.body.walk())

    def finish(self, results: Sequence[Any], leaves: Sequence[Any] = ()) -> Any:
        """The value of the call. Stores the written slots again, from ``results``."""
        if self.layout is HOLE and not self.stores:
            return results[0]
        remaining = iter(results)
        value = assemble(self.layout, lambda: next(remaining))
        for key in self.stores:
            owner = next(remaining)
            (operator.setitem if type(owner) is dict else _store)(owner, key, next(remaining))
        return value


def _store(owner: object, name: str, value: object) -> None:
    if isinstance(owner, type) or type(owner).__module__ in ("builtins", "types"):
        setattr(owner, name, value)
    else:
        object.__setattr__(owner, name, value)


def specialize(
    callee: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: Sequence[Variable] = (),
    just_in_time: bool = False,
    may_fix_lengths: bool = False,
    private: Sequence[object] = (),
    checks_reads: bool = False,
    has_profile: bool = False,
    is_native: bool = True,
) -> Specialization:
    """Type ``callee(*args, **kwargs)`` without running it, or raise UntypableError.

    The arguments at ``variables`` are read in full, so that a gradient can mirror them. A caller
    that compiles ``just_in_time`` must heed ``Specialization.gives_up``. With ``may_fix_lengths``,
    code that has no type for arrays of any length is typed for those of this call. Nothing reads
    the ``private`` objects until the call has returned, so only ``finish`` stores into them.

    Lines are left as Python in a whole call, which has ``variables``. Around a region, dynamic code
    may have put active values anywhere, so its caller must say that it ``checks_reads``.
    A call that had no type ``has_profile`` once it has run dynamically, and is worth another try.
    """
    originals.insulate()

    def new_context(hints: Hints) -> Specializer:
        context = Specializer(Builder(), hints)
        context.is_just_in_time = context.inputs.is_just_in_time = just_in_time
        context.is_whole_call, context.is_native = bool(variables), is_native
        context.private = {*map(id, private)}
        return context

    attempt = partial(_attempt, callee=callee, args=args, kwargs=kwargs, variables=variables)
    search = partial(_search, new_context, attempt, may_fix_lengths)
    if has_profile:
        return search({AS_PYTHON, COLD_ARMS})
    if just_in_time and (variables or checks_reads):
        with suppress(UntypableError):
            return search(set(), is_hasty=True)
        return search({AS_PYTHON})
    return search(set())


def _search(
    new_context: Callable[[Hints], Context],
    attempt: Callable[[Context], Specialization],
    may_fix_lengths: bool,
    allowed: set[Hashable],
    is_hasty: bool = False,
) -> Specialization:
    """Make attempts, each with what those before it learned, and with these last resorts.

    A search that ``is_hasty`` ends where leaving lines as Python is the likelier cure: at a
    function with no rule, and at too much code.
    """
    hints, spent = Hints(last_resorts=set(allowed)), 0
    failure: Callable[[], UntypableError] | None = None
    for _ in range(MAX_RESTARTS):
        if spent > MAX_SEARCH_STEPS:
            raise failure() if failure else UntypableError("the inlined code is too large")
        context = new_context(hints)
        if allowed:  # These attempts share one budget, so that giving up is quick.
            context.budget.steps = spent
        try:
            return attempt(context)
        except Restart:
            continue
        except UntypableError as error:
            if context.has_rewound and not context.budget.is_exceeded:
                continue
            # The first reason is the plainer: it is about the code, and not about a way round.
            failure = failure or partial(type(error), error.reason, error.origin)
            is_too_large = context.budget.is_exceeded and (is_hasty or allowed)
            if is_too_large or (is_hasty and isinstance(error, NoRuleError)):
                raise failure() from None
            if hints.escalate():
                continue
            if not (may_fix_lengths and hints.might_fix_lengths()):
                raise failure() from None
            hints = Hints(last_resorts={FIXED_LENGTHS, *allowed})
        except RecursionError:
            raise UntypableError("the code is nested too deeply") from None
        finally:
            spent = context.budget.steps + (0 if allowed else spent)
            vars(context).clear()  # Its parts refer back to it, and it holds the user's data.
    raise UntypableError("the types of its lists do not settle")


def _attempt(
    context: Context,
    callee: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: Sequence[Variable],
) -> Specialization:
    inputs = context.inputs
    positional, keywords = (
        Source("call", "args", None, args),
        Source("call", "kwargs", None, kwargs),
    )
    revision = overrides.revision
    inputs.guards.require("{}[0] == {}", revision, revision[0], about="a rule or marker")
    inputs.guards.require("len({}) == {}", positional, len(args))
    inputs.guards.require("tuple({}) == {}" if kwargs else "not {}", keywords, tuple(kwargs))
    inputs.variables = [(keywords if type(x) is str else positional).item(x) for x in variables]
    function = inputs.admit(Source("call", "callee", None, callee))
    inputs.argument_names = parameter_names(function)
    given: dict[Variable, Value] = {k: inputs.admit(positional.item(k)) for k in range(len(args))}
    given |= {name: inputs.admit(keywords.item(name)) for name in kwargs}

    layouts = Layouts(context)
    structures, opened = {}, {}
    for place in variables:
        layouts.opened = []
        structures[place] = layouts.of_variable(given[place])
        parts = [record.source for record in layouts.opened if record.source is not None]
        for leaf in leaves(structures[place]):
            if is_rows(leaf) and (source := inputs.source_of(leaf)) is not None:
                parts.append(source)
                # The gradient of each number has that number's dtype, and an integer has none.
                is_real = type(source.example) is list  # and no placeholder
                if is_real and not rows_fit(source.example, columns_of(leaf), exactly=True):
                    context.hints.pin([source])
                inputs.guards.require("rows_fit({}, {}, True)", source, columns_of(leaf))
        opened[(keywords if isinstance(place, str) else positional).item(place)] = parts

    layouts.opened, keys = [], []
    try:
        arguments = [given[place] for place in range(len(args))]
        layout = layouts.of_result(context.call(function, arguments, {k: given[k] for k in kwargs}))
        for record in layouts.opened:  # A deferred store would be of a second copy.
            record.may_be_outside = True
        stores.finish(context)
        for record, key in context.stored:
            value = NONE if stores.may_restructure(context) else context.read(record, key)
            if record.source is None or not is_operand(value):
                raise UntypableError(f"the type of {key} depends on the path taken")
            keys.append(key)
            layouts.results += [inputs.handle(record.source), value]
    except PathEnds:
        layout, layouts.results = HOLE, [Undef(FLOAT)]

    # An argument's own closures may lead back to its parts, which are then the same variables.
    for root, parts in opened.items():
        reached = [record.source for record in inputs.records if record.source is not None]
        reached += [source for var, source in inputs.leaves.items() if is_rows(var)]
        inputs.require_distinct(parts, [x for x in reached if root in x.ancestry()])
    _require_real_or_complex(layouts.results)
    body = context.builder.block
    body.results = layouts.results
    for check in context.final_checks:
        check(context)
    context.budget.spend(0, 0, 0, operations=sum(1 for _ in body.walk()))
    body.params = list(inputs.leaves)
    name = _name_of(callee)
    typed = verify(Function(name, body))
    if inputs.has_assumptions:
        any_rank.check_mutation(context, typed)
    feedback, reads = None, []
    if context.leaves_python:
        active = [x for x in body.params if context.guesses.is_surely_active(x)]
        reads = checks.check(context, typed, active)
        feedback = Feedback(context.guesses.observations, list(context.guesses.sites))
    sources = list(inputs.leaves.values())
    aliases = Aliases(typed)
    _require_plain_lists_outside(typed)
    stores.require_unobserved(context, typed)
    speculation.require_repeatable(context, typed, aliases)
    written = _guard_writes(context, typed, aliases)
    if context.cached_arrays and (
        any(written) or any(map(aliases.is_written, context.cached_arrays))
    ):
        raise UntypableError("an array that a cache holds may be written")
    match = inputs.guards.compile(sources)
    roots = [*map(positional.item, range(len(args))), *map(keywords.item, kwargs)]
    placement = inputs.twins.placement()
    sources = [source.without_examples() for source in sources]
    names = {root.without_examples(): inputs.name_of(root) for root in roots}
    return Specialization(
        typed,
        sources,
        names,
        match,
        inputs.guards.misses(),
        layout,
        keys,
        structures,
        written,
        bool(context.handled),
        FIXED_LENGTHS in context.hints.last_resorts,
        placement,
        feedback,
        tuple(map(body.params.index, reads)),
    )


def _name_of(callee: Any) -> str:
    kind = type(callee)
    is_hooked = defines(callee, "__getattr__") or defines(callee, "__getattribute__")
    return str(kind.__name__ if is_hooked else getattr(callee, "__name__", kind.__name__)).strip(
        "<>"
    )


def _require_real_or_complex(results: Sequence[Operand]) -> None:
    """Which of the two a result is decides what its derivative means."""
    for result in results:
        if len({has_kind(member, "c") for member in members_of(result.type)}) > 1:
            raise UntypableError("whether a result is complex depends on the path taken")


def _require_plain_lists_outside(function: Function) -> None:
    calls = [op for op in function.body.walk() if isinstance(op, ops.Call)]
    for operand in *function.body.results, *(arg for op in calls for arg in op.args):
        if isinstance(operand.type, List) and not operand.type.is_plain:
            raise UntypableError("a list of objects or of lists leaves typed code")


def _guard_writes(context: Context, function: Function, aliases: Aliases) -> tuple[bool, ...]:
    """Which parameters may be written. A written list or object must have no second name."""
    inputs = context.inputs
    lists = {var: source for var, source in inputs.leaves.items() if isinstance(var.type, List)}
    changed = [source for var, source in lists.items() if aliases.is_written(var)]
    changed += [_storage_of(record.source) for record, _ in context.stored if record.source]
    everything = [_storage_of(record.source) for record in inputs.records if record.source]
    inputs.require_distinct(changed, [*everything, *lists.values(), *inputs.namespaces()])
    return tuple(aliases.holds_written(var) for var in function.body.params)


def _storage_of(source: Source) -> Source:
    """An instance's attributes are the items of a dict, which may have other names too."""
    return source.attribute("__dict__") if type(source.example).__dictoffset__ else source
