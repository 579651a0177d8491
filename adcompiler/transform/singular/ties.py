"""Before a function is differentiated, make each use of a decomposition right or refused at ties.

The rule of ``eigh`` divides by the gaps between eigenvalues. Where one closes, the cotangent that
it is given no longer holds the answer: in ``(V * np.log(w)) @ V.T`` at the identity, that of ``V``
is zero. So this looks at what the program does with the results (``spectral_axes.py``). A function
of the matrix gets a second way to be differentiated (``matrix_functions.py``). Any other use is
preceded by a test that the values and vectors in it are well determined.

Results that leave a region of the dynamic route have uses that cannot be seen here. The ledger
tests those as they come (``withholding.py``).
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import INT, is_unranked
from adcompiler.transform.singular.determinants import is_determinant, treat_determinant
from adcompiler.transform.singular.editing import Insertions, calls_in, only_if
from adcompiler.transform.singular.matrix_functions import MatrixFunction
from adcompiler.transform.singular.spectra import Spectrum, least, refuse_beyond
from adcompiler.transform.singular.spectral_axes import SPECTRAL, Tracker, Use
from adcompiler.transform.singular.withholding import withhold
from adcompiler_rules.decompositions import ANY_ORDER, decomposition_of
from adcompiler_rules.numpy.ties import differentiable_to, least_at_extremes


def is_unexamined(op: ops.Call) -> bool:
    return not op.derivative and decomposition_of(op.function) is not None


def treat_ties(
    function: Function,
    active: Sequence[bool],
    wanted: Sequence[bool] | None,
    is_region: bool,
    is_nested: bool,
) -> bool:
    """Change the function in place. False if there was nothing to do."""
    body = function.body
    marks = calls_in(body, lambda op: op.function is differentiable_to)
    calls = calls_in(body, is_unexamined)
    twice = is_region or is_nested
    determinants = calls_in(body, lambda op: is_determinant(op, twice))
    if not (marks or calls or determinants):
        return False
    aliases, inputs, new = Aliases(function), list(compress(body.params, active)), Insertions()
    # An outer derivative may take in any result, and will not look at these calls again.
    results = body.results if twice or wanted is None else list(compress(body.results, wanted))
    outputs = [*results, *(x for x in body.params if twice and aliases.holds_written(x))]
    activity, shapes = Activity(function, aliases, inputs, outputs, checked=False), Shapes(function)

    varied = Activity(function, aliases, inputs, [op.args[0] for _, op in marks], checked=False)
    for _, mark in marks:
        if mark.args[0] in varied:
            *operands, taken, trouble = mark.positional
            mark.positional = (*operands, taken + 1, trouble)
            refuse_beyond(new.before(mark), mark.args[1], taken + 1, trouble)
        mark.effect = twice

    spectra = {}
    for block, op in calls:
        kind = decomposition_of(op.function)
        is_ranked = not is_unranked(*(x.type for x in op.results))
        if kind and is_ranked and any(x in activity for x in op.results):
            spectrum = Spectrum(op, kind, Tracker(aliases, activity, shapes), twice)
            spectrum.tracker.start(block, op, spectrum.roles)
            spectra[spectrum] = block
    seen = Counter(op for spectrum in spectra for op in spectrum.tracker.operations())
    for spectrum, block in spectra.items():
        _treat_uses(spectrum, {op for op in seen if seen[op] > 1}, new)
        leaving = dict.fromkeys(variables(results if block is body else block.results))
        for result in filter(spectrum.tracker.track_of, leaving):
            if is_region and block is body:
                _withhold(new.at_end(body, spectrum.op), spectrum, result)
            else:
                _guard(spectrum, Use(result, block, None), new)
        new.after(spectrum.op).block.ops[:0] = spectrum.prologue.block.ops
        spectrum.op.derivative = True  # From here on, it is used as a rule would use it.
    for _, op in determinants:
        if any(x in activity for x in op.results) and not is_unranked(op.args[0].type):
            treat_determinant(op, new)
    new.apply(function)
    return True


def _treat_uses(spectrum: Spectrum, shared: set[Op | None], new: Insertions) -> None:
    """An expansion would hide from another decomposition the operations ``shared`` with it."""
    tracker = spectrum.tracker
    for found in tracker.sums:
        is_own = shared.isdisjoint([found.op, *(x.op for x in tracker.history(found.terms))])
        if is_own and spectrum.kind.expansion and (found.terms.degree or spectrum.twice):
            MatrixFunction(new.after(found.op), spectrum, found).emit()
        else:
            tracker.uses += [Use(x, found.block, found.op) for x in found.terms.parents]
    for use in dict.fromkeys(tracker.uses):
        _guard(spectrum, use, new)


def _guard(spectrum: Spectrum, use: Use, new: Insertions) -> None:
    tracker, var, op = spectrum.tracker, use.var, use.op
    holds_vectors = any(
        tracker.tracks[x].degree != 0 and not tracker.tracks[x].parents
        for x in (*tracker.history(tracker.tracks[var]), var)
    )
    if spectrum.kind.has_slopes and not (holds_vectors or spectrum.twice):
        return
    builder = new.before(op) if op else new.at_end(use.block, spectrum.op)
    builder.origin = builder.origin or spectrum.op.origin
    order: Operand
    if isinstance(op, ops.Reduce) and op.function in (np.max, np.min) and not holds_vectors:
        extremes = builder.reduce(op.function, var, op.axes, keepdims=True)
        axis = Const(tracker.tracks[var].axes.index(SPECTRAL))
        given = [spectrum.orders_of(builder, var), var, extremes, axis]
        order = builder.value(ops.Call(given, least_at_extremes, (HOLE,) * 4), INT)
    else:
        order = spectrum.order_of(builder, [var], use.item)
    spectrum.require(builder, order)


def _withhold(builder: Builder, spectrum: Spectrum, result: Var) -> None:
    orders = spectrum.orders_of(builder, result)
    axis = spectrum.tracker.tracks[result].axes.index(SPECTRAL)
    positional = HOLE, HOLE, axis, spectrum.kind.trouble
    with only_if(builder, builder.map(operator.lt, least(builder, orders), Const(ANY_ORDER))):
        builder.emit(ops.Call([result, orders], withhold, positional, returns=None, effect=True))
