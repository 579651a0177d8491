"""The methods of ``rv_continuous`` and ``rv_discrete``, in terms of a family's formulas."""

import copy
from typing import Any

import numpy as np
from scipy import stats

from adcompiler_rules.containers import PASS, Tracker, container_composite, follows, methods_named
from adcompiler_rules.helpers import as_result
from adcompiler_rules.numpy.random_shapes import at_their_quantiles
from adcompiler_rules.primitives import instance, unsupported
from adcompiler_rules.scipy.stats import bounded, discrete, positive, unbounded  # noqa: F401
from adcompiler_rules.scipy.stats.family import FAMILIES, Subclassed, only, where

KINDS = CONTINUOUS, DISCRETE = stats.rv_continuous, stats.rv_discrete
WRITTEN = tuple(FAMILIES.items())  # Typed code can search a tuple when it is compiled.


def family_of(distribution: Any) -> Any:
    found = _written_for(type(distribution))
    return found[0] if found else Subclassed(distribution)


def _written_for(kind: type) -> list[Any]:
    return [family for known, family in WRITTEN if known is kind]


def as_real(x: Any) -> Any:
    """In double precision, as SciPy computes."""
    x = x if isinstance(x, (int, float, np.generic)) else np.asarray(x)
    if np.iscomplexobj(x):
        unsupported("a distribution is given complex numbers")
    return as_result(np.asarray(x, np.float64)) if isinstance(x, np.ndarray) else np.float64(x)


class Member:
    """A distribution with its parameters. Where those are not valid, they are all NaN."""

    def __init__(self, distribution: Any, args: tuple[Any, ...], kwds: dict[str, Any]) -> None:
        self.family = family_of(distribution)
        self.is_discrete = isinstance(distribution, DISCRETE)
        *shapes, loc, scale = [as_real(x) for x in bind(self.family, self.is_discrete, args, kwds)]
        self.blank = only(self.family.is_valid(*shapes) & (scale > 0), 0.0)
        self.shapes = tuple([shape + self.blank for shape in shapes])
        self.loc, self.scale = loc, scale + self.blank

    def standard(self, x: Any) -> Any:
        return (as_real(x) - self.loc) / self.scale

    def support(self) -> tuple[Any, Any]:
        low, high = self.family.support(*self.shapes)
        return -np.inf if low is None else low, np.inf if high is None else high

    def density(self, formula: Any, x: Any, elsewhere: float, offset: Any) -> Any:
        z, tests = self.standard(x), []
        low, high = self.family.support(*self.shapes)
        if low is not None:
            tests.append(z <= low if self.family.is_open else z < low)
        if high is not None:
            tests.append(z >= high if self.family.is_open else z > high)
        if self.is_discrete:
            tests.append(np.floor(z) < z)
            z = np.floor(z)
        if not tests:
            return formula(z, *self.shapes) - offset
        outside = tests[0]
        for test in tests[1:]:
            outside = outside | test
        return where(outside, elsewhere, formula(where(outside, np.nan, z), *self.shapes) - offset)

    def tail(self, formula: Any, x: Any, at_low: float, at_high: float) -> Any:
        z, (low, high) = self.standard(x), self.support()
        z = np.floor(z) if self.is_discrete else z
        below, above = z < low if self.is_discrete else z <= low, z >= high
        inside = formula(where(below | above, np.nan, z), *self.shapes)
        return where(below, at_low, where(above, at_high, inside))

    def quantile(self, formula: Any, q: Any, at_zero: Any, at_one: Any) -> Any:
        q = as_real(q)
        inside = formula(only((q > 0) & (q < 1), q), *self.shapes)
        return where(q == 0, at_zero, where(q == 1, at_one, inside)) * self.scale + self.loc

    def spread(self, value: Any) -> Any:
        """A value that need not depend on every parameter, in the shape of them all."""
        return value + self.blank + where(np.isnan(self.loc), np.nan, 0.0)


def bind(family: Any, is_discrete: bool, args: tuple[Any, ...], kwds: dict[str, Any]) -> list[Any]:
    """The shapes, the location and the scale."""
    names = (*family.shapes, "loc") if is_discrete else (*family.shapes, "loc", "scale")
    given = {
        "loc": 0.0,
        "scale": 1.0,
        **{names[k]: args[k] for k in range(len(args[: len(names)]))},
    }
    given = {**given, **kwds}
    is_wrong = len(args) > len(names) or any([name not in names[len(args) :] for name in kwds])
    if is_wrong or len(given) != len(family.shapes) + 2:
        raise TypeError("the distribution takes the parameters " + ", ".join(names))
    return [given[name] for name in (*family.shapes, "loc", "scale")]


@container_composite(CONTINUOUS.logpdf)
def logpdf(self: Any, x: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.density(member.family.logpdf, x, -np.inf, np.log(member.scale))


@container_composite(CONTINUOUS.pdf)
def pdf(self: Any, x: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.density(member.family.pdf, x, 0.0, 0.0) / member.scale


@container_composite(DISCRETE.logpmf)
def logpmf(self: Any, k: Any, *args: Any, **kwds: Any) -> Any:
    return logpdf(self, k, *args, **kwds)


@container_composite(DISCRETE.pmf)
def pmf(self: Any, k: Any, *args: Any, **kwds: Any) -> Any:
    return pdf(self, k, *args, **kwds)


def _define_tail(name: str, at_low: float, at_high: float) -> Any:
    @container_composite(getattr(CONTINUOUS, name))
    def continuous(self: Any, x: Any, *args: Any, **kwds: Any) -> Any:
        member = Member(self, args, kwds)
        return member.tail(getattr(member.family, name), x, at_low, at_high)

    @container_composite(getattr(DISCRETE, name))
    def on_counts(self: Any, k: Any, *args: Any, **kwds: Any) -> Any:
        return continuous(self, k, *args, **kwds)

    return continuous


_ENDS = {"cdf": (0.0, 1.0), "sf": (1.0, 0.0), "logcdf": (-np.inf, 0.0), "logsf": (0.0, -np.inf)}
TAILS = {name: _define_tail(name, *ends) for name, ends in _ENDS.items()}


@container_composite(CONTINUOUS.ppf)
def ppf(self: Any, q: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.quantile(member.family.ppf, q, *member.support())


@container_composite(CONTINUOUS.isf)
def isf(self: Any, q: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.quantile(member.family.isf, q, *member.support()[::-1])


@container_composite(*methods_named(KINDS, "support"))
def support(self: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return tuple([end * member.scale + member.loc for end in member.support()])


@container_composite(*methods_named(KINDS, "mean"))
def mean(self: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.family.mean(*member.shapes) * member.scale + member.loc


@container_composite(*methods_named(KINDS, "var"))
def var(self: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.spread(member.family.var(*member.shapes) * member.scale**2)


@container_composite(*methods_named(KINDS, "std"))
def std(self: Any, *args: Any, **kwds: Any) -> Any:
    return np.sqrt(var(self, *args, **kwds))


@container_composite(*methods_named(KINDS, "entropy"))
def entropy(self: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    return member.spread(member.family.entropy(*member.shapes) + np.log(member.scale))


# Frozen distributions


def _frozen_like(example: Any) -> type:
    base: Any = type(example)

    class Frozen(base):  # type: ignore[misc]
        """Shares its distribution, which is slow to make, until it is given a seed of its own."""

        @base.random_state.setter  # type: ignore[untyped-decorator]
        def random_state(self, seed: Any) -> None:
            self.dist: Any = copy.copy(self.dist)
            self.dist.random_state = seed

    Frozen.__name__ = Frozen.__qualname__ = base.__name__
    return Frozen


FROZEN_CONTINUOUS, FROZEN_DISCRETE = _frozen_like(stats.norm()), _frozen_like(stats.poisson(1))


@container_composite(*methods_named(KINDS, "freeze"))
def freeze(self: Any, *args: Any, **kwds: Any) -> Any:
    member = Member(self, args, kwds)
    low, high = member.support()
    kind = FROZEN_DISCRETE if member.is_discrete else FROZEN_CONTINUOUS
    return instance(kind, {"args": args, "kwds": kwds, "dist": self, "a": low, "b": high})


# Random draws


@follows(CONTINUOUS.rvs)
def rvs(tracker: Tracker, self: Any, *args: Any, **kwds: Any) -> Any:
    """The same standard draws, moved and stretched. Discrete draws also come here, as integers."""
    if not tracker.varies(args, kwds):
        return PASS
    if kwds.get("discrete"):
        draw: Any = CONTINUOUS.rvs
        return draw(self, *args, **kwds)
    family = family_of(self)
    count = len(family.shapes) + 2
    options = {name: kwds.pop(name) for name in ("size", "random_state") if name in kwds}
    options |= dict(zip(["size"], args[count:], strict=False))
    *shapes, loc, scale = bind(family, False, args[:count], kwds)
    if not np.any(scale):
        tracker.refuse(f"{self.name}.rvs draws nothing at a scale of 0", "keep the scale positive")
    unit = np.where(np.asarray(scale) >= 0, 1.0, -1.0)  # SciPy raises for a negative scale.
    draws = self.rvs(*shapes, np.zeros(np.shape(loc)), unit, **options)
    if tracker.varies(shapes):
        draws = at_their_quantiles(tracker, self, draws, shapes)
    return tracker.follow(_placed, draws, loc, scale)


def _placed(draws: Any, loc: Any, scale: Any) -> Any:
    return draws * as_real(scale) + as_real(loc)
