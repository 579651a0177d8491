"""Python's operators, and the built-in functions of numbers."""

import operator

from adcompiler_rules import partials
from adcompiler_rules.primitives import select, times
from adcompiler_rules.registry import elementwise, stepwise

elementwise(operator.add, *partials.ADD)
elementwise(operator.sub, *partials.SUBTRACT)
elementwise(operator.mul, *partials.MULTIPLY)
elementwise(operator.truediv, *partials.DIVIDE)
elementwise(operator.pow, *partials.POWER)
elementwise(operator.mod, *partials.REMAINDER)
elementwise(operator.neg, lambda x, y: -1)
elementwise(operator.pos, lambda x, y: 1)
elementwise(operator.abs, partials.absolute)

stepwise(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne, arity=2)
stepwise(operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift, arity=2)
stepwise(operator.floordiv, round, arity=2)
stepwise(operator.invert, operator.not_, operator.truth, int, bool)

elementwise(abs, partials.absolute)
elementwise(float, lambda x, y: 1, real_only=True)
elementwise(complex, lambda *_: 1, lambda real, imag, y: 1j)

# Both keep their first argument unless the second beats it.
elementwise(min, lambda a, b, y: not b < a, lambda a, b, y: b < a, real_only=True)
elementwise(max, lambda a, b, y: not b > a, lambda a, b, y: b > a, real_only=True)

# The primitives have derivatives too, so that derivative code can be differentiated again.
elementwise(times, *partials.MULTIPLY)
elementwise(select, None, lambda c, a, b, y: bool(c), lambda c, a, b, y: not c)
