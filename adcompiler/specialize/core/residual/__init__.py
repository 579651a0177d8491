"""Leave as Python what has no typed form and needs no derivative.

A partial evaluator writes out what it cannot evaluate, as *residual* code. Here that is one
operation at a time: a call of a library's function, an operator, or a read of an attribute or an
item. In

    def discount(self, date):
        return math.exp(-self.rate * (date - TODAY).days / 365)

``date - TODAY`` and ``.days`` are left as Python, and the rest is typed and differentiated.

Only what changes nothing is left, so that a call whose guess fails can be made again: *readers*
(``rules/readers.py``), and the user's functions that are proved pure (``purity.py``). Other
functions are inlined, so that each of their effects is seen. The type of each result is a guess
(``core/guessing.py``). That no active value reaches such an operation is checked once the whole
function is typed (``checks.py``).
"""

from adcompiler.specialize.core.residual.calls import call, call_helper, library_function
from adcompiler.specialize.core.residual.operations import as_tuple, emit, leave
from adcompiler.specialize.core.residual.polymorphism import by_case, by_class

__all__ = [
    "as_tuple",
    "by_case",
    "by_class",
    "call",
    "call_helper",
    "emit",
    "leave",
    "library_function",
]
