"""Find the checkpointed code that will not be recomputed."""

from __future__ import annotations

from collections.abc import Iterator

from adcompiler import transform
from adcompiler.diagnostics.findings import Dynamic
from adcompiler.errors import UntypableError
from adcompiler.ir.checkpoints import InSegments, has_marks, outermost_spans
from adcompiler.ir.nodes import Block, Function, Op
from adcompiler.runtime.typed import Compiled, TypedJvp
from adcompiler.transform.checkpoints import Note


def review(found: Compiled | UntypableError, survey: Function) -> list[Note]:
    return list(_in_survey(survey)) if isinstance(found, UntypableError) else _in_typed_call(found)


def _in_typed_call(compiled: Compiled) -> list[Note]:
    if not has_marks(compiled.function):
        return []
    wanted = None if isinstance(compiled, TypedJvp) else compiled.differentiated_results()
    return transform.review_checkpoints(compiled.function, compiled.active, wanted)


def _in_survey(function: Function) -> Iterator[Note]:
    """Only typed code is recomputed."""
    body = function.body
    marked: list[tuple[Op, Block]] = [(x.begin, x.inside) for x in outermost_spans(body, body.ops)]
    marked += [(op, x) for x in body.all_blocks() for op in x.ops if isinstance(op, InSegments)]
    for mark, code in marked:
        if any(isinstance(op, Dynamic) for op in code.walk()):
            yield Note(mark.origin, "it holds a dynamic line")
