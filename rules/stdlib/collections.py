"""``collections``. Typed code treats its dicts as any subclass of ``dict``."""

import collections
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from adcompiler_rules.hooks import defines
from adcompiler_rules.movers import methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, polyfill
from adcompiler_rules.stdlib.builtins.dicts import pairs_of

moves(collections.defaultdict, mappings=(1,))
moves(collections.defaultdict.__init__, mappings=(2,))


@polyfill(collections.defaultdict.__init__, use=Use.TYPED)
def start_with_factory(self: Any, factory: Any = None, /, *source: Any, **more: Any) -> None:
    if not (factory is None or callable(factory)):
        raise TypeError("first argument must be callable or None")
    object.__setattr__(self, "default_factory", factory)
    dict.__init__(self, *source, **more)


@polyfill(OrderedDict.move_to_end, use=Use.TYPED)
def move_to_end(self: Any, key: Any) -> None:
    self[key] = self.pop(key)


@polyfill(collections.deque, use=Use.TYPED)
class Deque(PolyfillClass):
    """A list whose first ``_gone`` items have left, so that a queue's steps take constant time."""

    imitates = collections.deque

    def __init__(self, iterable: Iterable[Any] = (), maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self._gone, self.maxlen = 0, maxlen
        self.extend(iterable)

    def __len__(self) -> int:
        return len(self._items) - self._gone

    def __iter__(self) -> Iterator[Any]:
        count, gone = len(self._items), self._gone
        for place in range(gone, count):
            yield self._items[place]
            if len(self._items) != count or self._gone != gone:
                raise RuntimeError("deque mutated during iteration")

    def _place(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError("deque index out of range")
        return index + (len(self._items) if index < 0 else self._gone)

    def __getitem__(self, index: int) -> Any:
        return self._items[self._place(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[self._place(index)] = item

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self._gone += 1

    def appendleft(self, item: Any, /) -> None:
        if not self._gone:  # Room for as many again keeps the average cost constant.
            self._gone = count = len(self._items) + 1
            for _ in range(count):
                self._items.append(item)
            for place in range(count - 1):
                self._items[count + place] = self._items[place]
        self._gone -= 1
        self._items[self._gone] = item
        if self.maxlen is not None and len(self) > self.maxlen:
            self._items.pop()

    def extend(self, items: Iterable[Any], /) -> None:
        for item in list(items) if items is self else items:
            self.append(item)

    def pop(self) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        return self._items.pop()

    def popleft(self) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        self._gone += 1
        return self._items[self._gone - 1]

    def rotate(self, steps: int = 1, /) -> None:
        for _ in range(steps % len(self) if self and steps > 0 else 0):
            self.appendleft(self.pop())
        for _ in range(-steps % len(self) if self and steps < 0 else 0):
            self.append(self.popleft())

    def clear(self) -> None:
        self._gone = len(self._items)


@polyfill(vars(collections)["_count_elements"])
def count_elements(counts: Any, items: Iterable[Any], /) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


@polyfill(collections.defaultdict.__missing__)
def supply_default(self: Any, key: Any, /) -> Any:
    if self.default_factory is None:
        raise KeyError(key)
    self[key] = value = self.default_factory()
    return value


# Unlike those of dict, the methods of OrderedDict call the item methods that a subclass defines.


def meets_hooks(*args: Any, **kwargs: Any) -> bool:
    names = "__getitem__", "__setitem__", "__contains__"
    return any(isinstance(x, dict) and defines(x, name) for x in args for name in names)


_with_hooks = partial(polyfill, use=Use.DYNAMIC, when=meets_hooks)


@_with_hooks(*methods(OrderedDict, names="__init__ update"))
def update_item_by_item(self: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in pairs_of(other) if hasattr(other, "keys") else other:
        self[key] = value
    for key, value in more.items():
        self[key] = value


@_with_hooks(OrderedDict.__ior__)
def update_in_place(self: Any, other: Any, /) -> Any:
    update_item_by_item(self, other)
    return self


@_with_hooks(OrderedDict)
def ordered_dict(other: Any = (), /, **more: Any) -> Any:
    made: Any = OrderedDict()
    update_item_by_item(made, other, **more)
    return made


@_with_hooks(OrderedDict.setdefault)
def set_default(self: Any, key: Any, default: Any = None) -> Any:
    if key in self:
        return self[key]
    self[key] = default
    return default


# To make a new container, these methods call the subclass, and so its constructor.


def is_of_subclass(self: Any, /, *args: Any) -> bool:
    return type(self) not in (OrderedDict, collections.defaultdict, collections.deque)


_for_subclasses = partial(polyfill, use=Use.DYNAMIC, when=is_of_subclass)
_for_either = partial(
    polyfill, use=Use.DYNAMIC, when=lambda *args: is_of_subclass(*args) or meets_hooks(*args)
)


@_for_subclasses(*methods(collections.deque, names="copy __copy__"))
def copy_deque(self: Any, /) -> Any:
    return type(self)(self) if self.maxlen is None else type(self)(self, self.maxlen)


@_for_subclasses(collections.deque.__add__)
def join_deques(self: Any, other: Any, /) -> Any:
    if not isinstance(other, collections.deque):
        raise TypeError(f'can only concatenate deque (not "{type(other).__name__}") to deque')
    collections.deque.extend(made := copy_deque(self), other)
    return made


@_for_subclasses(*methods(collections.deque, names="__mul__ __rmul__"))
def repeat_deque(self: Any, count: Any, /) -> Any:
    return collections.deque.__imul__(copy_deque(self), count)


@_for_subclasses(*methods(collections.defaultdict, names="copy __copy__"))
def copy_with_factory(self: Any, /) -> Any:
    return type(self)(self.default_factory, self)


def _union_with_factory(model: Any, left: Any, right: Any) -> Any:
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return NotImplemented
    dict.update(made := type(model)(model.default_factory, left), right)
    return made


_for_subclasses(collections.defaultdict.__or__)(lambda a, b: _union_with_factory(a, a, b))
_for_subclasses(collections.defaultdict.__ror__)(lambda a, b: _union_with_factory(a, b, a))


@_for_subclasses(OrderedDict.copy)
def copy_item_by_item(self: Any, /) -> Any:
    made = type(self)()
    for key in OrderedDict.keys(self):
        made[key] = self[key]
    return made


@_for_either(OrderedDict.__or__)
def union(self: Any, other: Any, /) -> Any:
    return update_in_place(type(self)(self), other) if isinstance(other, dict) else NotImplemented


@_for_either(OrderedDict.__ror__)
def reflected_union(self: Any, other: Any, /) -> Any:
    return update_in_place(type(self)(other), self) if isinstance(other, dict) else NotImplemented
