"""Put together the report for one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from adcompiler.diagnostics import checkpoints
from adcompiler.diagnostics.findings import Carrier, Doubt, Dynamic, Refusal
from adcompiler.diagnostics.recovery import Survey
from adcompiler.diagnostics.report import Entry, Report
from adcompiler.diagnostics.wording import in_users_words, located, quoted, users_position
from adcompiler.dynamic.core.failures import as_untypable
from adcompiler.dynamic.core.refusals import definition_of
from adcompiler.errors import CompileError, Origin, Position, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function, Op, Operand, Var
from adcompiler.objects.structures import is_float_leaf, walk
from adcompiler.runtime import dispatch
from adcompiler.runtime.typed import Args, Compiled, Keywords, Task
from adcompiler.specialize.core.context import PathEnds
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.hints import Hints, Restart
from adcompiler.specialize.core.placeholders import stands_for_floats
from adcompiler.specialize.numpy.library import DeclinedError
from adcompiler.specialize.specialization import MAX_RESTARTS
from adcompiler.targets.device.definitions import lacks_in
from adcompiler.transform.calculus import rule_for
from adcompiler_rules.polyfills import GuardError

Varied = Callable[[Carrier], bool]

_NOT_YET_TYPED = "its types are learnt from the first call"
_UNFORESEEN = (
    "only a call shows what its dynamic lines meet, and whether a number comes back through text, "
    "shared memory, a thread or a frame"
)


class Finding(NamedTuple):
    origin: Origin | None
    reason: str


def explain(task: Task, callee: Any, args: Args, kwargs: Keywords) -> Report:
    """What would become of ``callee(*args, **kwargs)``, which is not run."""
    found = dispatch.find(
        dispatch.versions_for(task, callee), task, callee, args, kwargs, runs=False
    )
    outcome = found if isinstance(found, UntypableError) else found[0]
    return report_on(task, callee, args, kwargs, outcome)


def report_on(
    task: Task, callee: Any, args: Args, kwargs: Keywords, found: Compiled | UntypableError
) -> Report:
    """The same, given what typing the call has ``found``. The arguments may be placeholders."""
    if isinstance(found, Compiled) and _waits_for_a_run(found):
        found = UntypableError(_NOT_YET_TYPED)
    function, varied, target = _survey(task, callee, args, kwargs)
    start = definition_of(callee)
    refusals = list(_refusals(function, varied(surely=True)))
    marked = checkpoints.review(found, function)
    refusals += (Finding(x.origin, x.reason) for x in marked if x.is_refusal)
    stored = _entries((Finding(x.origin, x.reason) for x in marked if not x.is_refusal), start)
    if target == "cupy":
        refusals += map(Finding._make, lacks_in(function))
    refused = _entries(refusals, start)
    dynamic: list[Entry] = []
    if isinstance(found, UntypableError):
        notes = [
            Finding(x.origin, x.reason) for x in function.body.walk() if isinstance(x, Dynamic)
        ]
        if not (notes and found.reason == _NOT_YET_TYPED):
            notes.append(Finding(found.origin, in_users_words(found)))
        dynamic = _entries(notes, start, refused, quoting=True)
        interpreted = dynamic if task.target == "numba" else []
    else:
        try:
            interpreted = _entries(map(Finding._make, found.module.interpreted), start, refused)
        except CompileError as error:  # The target has no way to run some call.
            interpreted = []
            refused = _entries([*refusals, Finding(error.origin, error.cause)], start)
    name = getattr(callee, "__qualname__", None) or start.function
    doubts = _doubts(function, varied(surely=False), found)
    unchecked = _entries(doubts, start, refused, quoting=True)
    if dynamic and not (refused or unchecked):
        unchecked = [Entry(start.file, start.line, _UNFORESEEN)]
    return Report(name, target, refused, dynamic, list(interpreted), stored, unchecked)


def _waits_for_a_run(compiled: Compiled) -> bool:
    """Whether each path ends in a guard that fails, so that the code shows nothing as yet."""
    return compiled.specialization.feedback is not None and compiled.specialization.always_raises


def _survey(
    task: Task, callee: Any, args: Args, kwargs: Keywords
) -> tuple[Function, Callable[..., Varied], str]:
    """The call as IR with findings in it, a test for what is differentiated, and its target."""
    roots = Source("call", "args", None, args), Source("call", "kwargs", None, kwargs)
    hints = Hints()
    for _ in range(MAX_RESTARTS):
        survey = Survey(hints, definition_of(callee).file)
        admit = survey.inputs.admit
        with suppress(Restart):
            with suppress(PathEnds, UntypableError, RecursionError), as_untypable():
                positional = [admit(roots[0].item(place)) for place in range(len(args))]
                keywords = {name: admit(roots[1].item(name)) for name in kwargs}
                entry = admit(Source("call", "callee", None, callee))
                survey.observe([survey.call(entry, positional, keywords)])
            break
    variables = {roots[isinstance(place, str)].item(place) for place in task.variables}

    def is_seed(carrier: Carrier) -> bool:
        source = survey.inputs.leaves.get(carrier) if isinstance(carrier, Var) else carrier
        if not isinstance(source, Source):
            return False
        return not variables.isdisjoint(source.ancestry()) and _holds_floats(source.example)

    function = Function("survey", survey.builder.block)
    function.body.params = list(survey.inputs.leaves)
    target = "cupy" if survey.inputs.twins.placement().uses_device else task.target
    return function, partial(survey.dependences.varied, function, is_seed), target


def _holds_floats(example: Any) -> bool:
    return any(is_float_leaf(x) or stands_for_floats(x) for _, x in walk(example))


def _doubts(
    function: Function, may_vary: Varied, found: Compiled | UntypableError
) -> Iterator[Finding]:
    """What may be refused. Typed code has settled that for each line that it covers."""
    doubts = [
        Finding(x.origin, f"it may be that {x.reason}") for x in _refusals(function, may_vary)
    ]
    doubts += [
        Finding(op.origin, op.reason)
        for op in function.body.walk()
        if isinstance(op, Doubt) and any(map(may_vary, op.given or ()))
    ]
    if isinstance(found, UntypableError):
        yield from doubts
        return
    typed = list(found.function.body.walk())
    calls = [op for op in typed if isinstance(op, ops.Call)]
    for op in calls:
        if op.function is DeclinedError:
            yield Finding(op.origin, f"some values are refused: {op.positional[0]}")
    exits = [op for op in calls if op.function is GuardError]
    if exits or found.specialization.skips_handlers:
        covered = _lines(typed) - _lines(exits)
        yield from (x for x in doubts if not _lines([x]) <= covered)


def _lines(things: Iterable[Op | Finding]) -> set[tuple[str, int]]:
    return {(x.origin.position.file, x.origin.position.line) for x in things if x.origin}


def _refusals(function: Function, is_varied: Varied) -> Iterator[Finding]:
    def is_active(operand: Operand) -> bool:
        return isinstance(operand, Var) and is_varied(operand)

    for op in function.body.walk():
        if type(op) is Refusal and (op.given is None or any(map(is_varied, op.given))):
            yield Finding(op.origin, op.reason)
        elif isinstance(op, ops.Foreign):
            if any(map(is_active, op.args[op.visible :])):
                reason = "a function with a rule reaches a differentiated value it is not given"
                yield Finding(op.origin, reason)
        elif isinstance(op, (ops.Map, ops.Call)) and not isinstance(op, ops.Assemble):
            if any(map(is_active, op.results)) and isinstance(why := rule_for(op, is_active), str):
                yield Finding(op.origin, why)


def _entries(
    findings: Iterable[Finding],
    default: Position,
    listed: Iterable[Entry] = (),
    quoting: bool = False,
) -> list[Entry]:
    """The first finding on each of the user's lines, in order, less the lines already listed.

    With ``quoting``, each reason starts with the expression that it is about.
    """
    entries: dict[tuple[str, int], Entry] = {}
    for origin, reason in findings:
        at = users_position(origin, default.file) or default
        reason = located(quoted(at, reason) if quoting else reason, origin, default.file)
        entries.setdefault((at.file, at.line), Entry(at.file, at.line, reason))
    for entry in listed:
        entries.pop((entry.file, entry.line), None)
    return [entries[line] for line in sorted(entries)]
