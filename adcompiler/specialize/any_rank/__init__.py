"""Typing with no signature, where each parameter is a number or an array of any rank.

Such a value is an ``AnyRank``. Asking for its rank raises, so whatever has not been taught about
it asks for a signature and cannot go wrong. ``arrays`` and ``counts`` have what has been taught,
and ``mutation`` settles the cases in which a number and an array behave differently.
"""

from adcompiler.specialize.any_rank import arrays, counts  # noqa: F401  (they register handlers)
from adcompiler.specialize.any_rank.handlers import call, is_involved
from adcompiler.specialize.any_rank.mutation import check_mutation, updating
from adcompiler.specialize.any_rank.remarks import Remark

__all__ = ["Remark", "call", "check_mutation", "is_involved", "updating"]
