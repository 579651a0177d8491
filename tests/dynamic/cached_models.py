"""Models that keep a result from call to call. Each factory gives a new ``f(p)``.

All compute ``exact(p)``, so a hit that is not seen shows as a wrong gradient.
"""

import functools
import math
from types import SimpleNamespace

import numpy as np

T = np.linspace(0.0, 2.0, 7)


def curve(p):
    return p[0] * np.exp(-p[1] * T)


def exact(p):
    return np.sum((curve(p) - 1.0) ** 2)


class Base:
    last = key = value = None

    def __init__(self):
        self.calls, self.solves, self.history, self.memo = 0, 0, [], {}


class LastPoint(Base):
    def f(self, p):
        self.calls += 1
        if self.last is None or not np.array_equal(p, self.last):
            self.solves += 1
            print("solving")
            self.last, self.value = p.copy(), exact(p)
        self.history.append(self.value)
        return self.value


class EarlyReturn(Base):
    def f(self, p):
        p = np.asarray(p, dtype=float)
        if self.last is not None and (p == self.last).all():
            return self.value
        self.value = exact(p)
        self.last = np.array(p)
        return self.value


class Close(Base):
    def f(self, p):
        if self.last is None or not np.allclose(self.last, p, rtol=0, atol=1e-14):
            self._update(p)
        return np.sum((self.value - 1.0) ** 2)

    def _update(self, point):
        self.last, self.value = point.copy(), curve(point)


class InPlace(Base):
    def __init__(self):
        super().__init__()
        self.point, self.buffer = np.full(2, np.nan), np.zeros(T.size)

    def f(self, p):
        if np.any(p != self.point):
            np.copyto(self.point, p)
            self.buffer[:] = curve(p)
        return np.sum((self.buffer - 1.0) ** 2)


class Distance(Base):
    tolerance = 1e-13

    def f(self, p):
        if self.last is None or np.linalg.norm(p - self.last) > self.tolerance:
            self.last, self.value = p.copy(), exact(p)
        return self.value


class Distances(Base):
    def f(self, p):
        if self.last is not None and np.all(np.abs(self.last - p) < 1e-12):
            return self.value
        self.last, self.value = p.copy(), exact(p)
        return self.value


class Difference(Base):
    last = np.zeros(2)

    def f(self, p):
        if (p - self.last).any():
            self.last, self.value = 1.0 * p, exact(p)
        return self.value


class Squares(Base):
    last = np.zeros(2)

    def f(self, p):
        if np.sum((p - self.last) ** 2) != 0:
            self.last, self.value = p.copy(), exact(p)
        return self.value


class Hashed(Base):
    def f(self, p):
        key = hash(tuple(p.round(12)))
        if key != self.key:
            self.key, self.value = key, exact(p)
        return self.value


class Parameter:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __get__(self, model, owner=None):
        return getattr(model, self.name, 0.0)

    def __set__(self, model, value):
        if self.__get__(model) != value:
            setattr(model, self.name, value)
            model.value = None


class Descriptors(Base):
    height, rate = Parameter(), Parameter()

    def f(self, p):
        self.height, self.rate = p
        if self.value is None:
            self.value = exact([self.height, self.rate])
        return self.value


class AsTuple(Base):
    def f(self, p):
        key = tuple(p)
        if key != self.key:
            self.key, self.value = key, exact(p)
        return self.value


class OneByOne(Base):
    def f(self, p):
        if not (self.key and all(math.isclose(a, b) for a, b in zip(p, self.key, strict=True))):
            self.key, self.value = p.tolist(), exact(p)
        return self.value


class Identity(Base):
    def f(self, p):
        if p is not self.last:
            self.last, self.value = p, exact(p)
        return self.value


def same(first, second):
    return second is not None and np.array_equal(first, second)


class Helper(Base):
    def f(self, p):
        if not same(p, self.last):
            self.last, self.value = p.copy(), exact(p)
        return self.value


class Predicate(Base):
    def _moved(self, p):
        moved = not np.array_equal(p, self.last)
        self.last = p.copy()
        return moved

    def f(self, p):
        if self._moved(p):
            self.value = exact(p)
        return self.value


class History(Base):
    def f(self, p):
        for point, value in self.history:
            if np.array_equal(point, p):
                return value
        self.history.append((p.copy(), exact(p)))
        return self.history[-1][1]


class Rounded(Base):
    def f(self, p):
        key = tuple(np.round(p, 12))
        if key not in self.memo:
            self.memo[key] = exact(p)
        return self.memo[key]


class RoundedAndTried(Base):
    def f(self, p):
        key = round(p[0], 10), round(p[1], 10)
        try:
            return self.memo[key]
        except KeyError:
            self.memo[key] = value = exact(p)
            return value


class Text(Base):
    def f(self, p):
        key = f"{p[0]:.12g} {p[1]:.12g}"
        value = self.memo.get(key)
        if value is None:
            value = self.memo[key] = exact(p)
        return value


class Setters(Base):
    _height = _rate = 0.0

    @property
    def height(self):
        return self._height

    @height.setter
    def height(self, value):
        if value == self.height:
            return
        self._height, self.is_dirty = value, True

    def set_rate(self, rate):
        if rate != self._rate:
            self._rate, self.is_dirty = float(rate), True

    def f(self, p):
        self.height = p[0]
        self.set_rate(p[1])
        if self.is_dirty:
            self.value, self.is_dirty = exact([self._height, self._rate]), False
        return self.value


class AnySetter(Base):
    height = rate = 0.0

    def update(self, **values):
        for name, value in values.items():
            if getattr(self, name) != value:
                setattr(self, name, value)
                self.__dict__.pop("misfit", None)

    @functools.cached_property
    def misfit(self):
        return exact([self.height, self.rate])

    def f(self, p):
        self.update(height=p[0], rate=p[1])
        return self.misfit


class Derived(Base):
    """The key is computed from the arguments, and is set again at each step."""

    def f(self, p):
        total = 0.0
        for t in T:
            decay = math.exp(-p[1])
            if decay != self.key:
                self.key, self.value = decay, math.log(decay)
            total += (p[0] * math.exp(self.value * t) - 1.0) ** 2
        return total


_last_point = _last_value = None


def in_globals():
    global _last_point
    _last_point = None
    return _global_model


def _global_model(p):
    global _last_point, _last_value
    if not np.array_equal(p, _last_point):
        _last_point, _last_value = p.copy(), exact(p)
    return _last_value


def in_a_closure():
    seen = result = None

    def f(*args):
        nonlocal seen, result
        if seen is None or not all(np.array_equal(a, b) for a, b in zip(args, seen, strict=True)):
            seen, result = [a.copy() for a in args], exact(*args)
        return result

    return f


def in_a_dict():
    kept = {}

    def f(p):
        if "p" not in kept or not np.array_equal(kept["p"], p):
            kept.update(p=p.copy(), value=exact(p))
        return kept["value"]

    return f


def in_an_argument():
    def f(p, work):
        if not np.array_equal(work.p, p):
            work.p, work.value = p.copy(), exact(p)
        return work.value

    return functools.partial(f, work=SimpleNamespace(p=np.zeros(2), value=0.0))


def method_of(kind):
    return functools.wraps(kind, updated=())(lambda: kind().f)


FACTORIES = [*map(method_of, Base.__subclasses__())]
FACTORIES += [in_globals, in_a_closure, in_a_dict, in_an_argument]
