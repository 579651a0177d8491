"""Jacobians, Hessians and Hessian products, as typed code around an inner derivative.

Where ranks are known, a matrix is the value of a call that takes all directions at once. Where
they are not, the module calls a tangent for each column, which is sound if that leaves no trace.
"""

from __future__ import annotations

from dataclasses import replace
from inspect import Parameter

from adcompiler.aot.derivatives import Derivatives, Mode, derive, signature_needed
from adcompiler.aot.signatures import SignatureError
from adcompiler.aot.subjects import Call, Subject, has_any_rank
from adcompiler.errors import UntypableError
from adcompiler.ir.types import FLOAT
from adcompiler.specialize.core.requests import Request


def derive_matrix(subject: Subject, mode: Mode) -> tuple[Call, Derivatives | UntypableError]:
    request = subject.request.first_order()
    if mode == "hvp":
        request = Request((0,), False, request.has_aux, False)
    subject = replace(subject, request=request)
    plain = Call(subject)
    unranked = [x for x in plain.placeholders() if has_any_rank(x.type)]
    if mode != "hvp" and all(x.default is not Parameter.empty for x in unranked):
        for number in unranked:  # Only defaults were left out of the signature.
            number.type = FLOAT
    found = derive(plain, ["tangent" if mode == "jacobian" else "grad"])
    if isinstance(found, UntypableError):
        return plain, found
    if isinstance(found.gradient, TypeError):
        raise SignatureError(f"{subject.name} has no {mode}: {found.gradient}")
    if mode != "hvp" and not any(has_any_rank(x.type) for x in plain.placeholders()):
        call = plain.of(replace(request, form="jacobian" if mode == "jacobian" else "hessian"))
        return call, derive(call, ["value"])
    if mode != "hvp" and (request.several or found.typed.has_effects or found.typed.stores):
        raise signature_needed(plain, f"this {mode} of {subject.name} needs ranks", None)
    if mode == "jacobian":
        return plain, found
    call = plain.of(request)
    return call, derive(call, ["tangent"])
