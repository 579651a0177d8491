"""Python's operators, and the built-in functions of numbers."""

import functools
import operator
import types
from typing import Any

from adcompiler_rules import partials
from adcompiler_rules.movers import moves
from adcompiler_rules.polyfills import PolyfillClass, Use, polyfill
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

moves(operator.not_, operator.truth, operator.index, operator.length_hint)


@polyfill(operator.itemgetter, use=Use.TYPED)
class ItemGetter(PolyfillClass):
    imitates = operator.itemgetter

    def __init__(self, key: Any, /, *more: Any) -> None:
        self._keys = key, *more

    def __call__(self, owner: Any, /) -> Any:
        return _items_of(owner, self._keys)


def _items_of(owner: Any, keys: tuple[Any, ...]) -> Any:
    found = tuple([owner[key] for key in keys])
    return found if len(found) > 1 else found[0]


@polyfill(operator.attrgetter, use=Use.TYPED)
class AttributeGetter(PolyfillClass):
    imitates = operator.attrgetter

    def __init__(self, path: str, /, *more: str) -> None:
        self._paths = path, *more

    def __call__(self, owner: Any, /) -> Any:
        return _attributes_of(owner, self._paths)


def _attributes_of(owner: Any, paths: tuple[str, ...]) -> Any:
    found = tuple([functools.reduce(getattr, path.split("."), owner) for path in paths])
    return found if len(found) > 1 else found[0]


@polyfill(operator.concat)
def join(a: Any, b: Any, /) -> Any:
    return a + b


@polyfill(operator.iconcat)
def extend(a: Any, b: Any, /) -> Any:
    a += b
    return a


@polyfill(operator.countOf)
def count_of(a: Any, b: Any, /) -> int:
    return list(a).count(b)


@polyfill(operator.indexOf)
def index_of(a: Any, b: Any, /) -> int:
    for place, item in enumerate(a):
        if item is b or item == b:
            return place
    raise ValueError("sequence.index(x): x not in sequence")


@polyfill(operator.is_not)
def is_not(a: Any, b: Any, /) -> bool:
    return a is not b


@polyfill(operator.call, types.FunctionType.__call__)
def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@polyfill(operator.itemgetter.__call__)
def get_items(self: Any, owner: Any, /) -> Any:
    return _items_of(owner, self.__reduce__()[1])


@polyfill(operator.attrgetter.__call__)
def get_attributes(self: Any, owner: Any, /) -> Any:
    return _attributes_of(owner, self.__reduce__()[1])


@polyfill(operator.methodcaller.__call__)
def call_method(self: Any, owner: Any, /) -> Any:
    maker, given = self.__reduce__()  # With keywords, the maker is a partial that holds the name.
    name, *args = list(getattr(maker, "args", ())) + list(given)
    return getattr(owner, name)(*args, **getattr(maker, "keywords", {}))
