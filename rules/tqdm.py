"""tqdm's progress bars, for typed code: the loop is typed, and the real bar moves beside it."""

from collections.abc import Iterator
from typing import Any

import tqdm

from adcompiler_rules.polyfills import PolyfillClass, Use, output, polyfill
from adcompiler_rules.primitives import unsupported


def _shown(name: str) -> Any:
    function = getattr(tqdm.tqdm, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> None:
        output(function, self._bar, *args, **kwargs)

    return method


@polyfill(tqdm.tqdm, use=Use.TYPED)
class Bar(PolyfillClass):
    imitates = tqdm.tqdm

    def __init__(self, iterable: Any = None, *args: Any, **options: Any) -> None:
        self._items = iterable
        steps = None if iterable is None else output(range, len(iterable))
        self._bar = output(tqdm.tqdm, steps, *args, **options)

    def __iter__(self) -> Iterator[Any]:
        if self._items is None:
            unsupported("a bar has nothing to iterate over")
        steps = output(iter, self._bar)
        for item in self._items:
            output(next, steps)
            yield item
        output(next, steps, None)

    update, close = _shown("update"), _shown("close")
    set_description, set_postfix = _shown("set_description"), _shown("set_postfix")


@polyfill(tqdm.trange, use=Use.TYPED)
def trange(*bounds: int, **options: Any) -> Bar:
    return Bar(range(*bounds), **options)
