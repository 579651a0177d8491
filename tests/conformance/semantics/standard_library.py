"""``itertools``, ``collections``, ``copy``, ``statistics``, ``contextlib`` and their neighbours."""

import bisect
import collections
import contextlib
import contextvars
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import queue
import random
import statistics
import weakref

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def product_and_combinations(x):
    total = sum(a * b * b for a, b in itertools.product(x[:3], repeat=2))
    return (
        total
        + sum(a * b for a, b in itertools.combinations(iterable=x, r=2))
        + sum(p[0] ** 2 * p[1] for p in itertools.permutations(x[:3], r=2))
    )


def case_product_and_combinations():
    return dict(f=product_and_combinations, args=(vector(),))


def compress_keywords(x):
    return math.prod(itertools.compress(data=x * x, selectors=x > 0))


def case_compress_keywords():
    return dict(f=compress_keywords, args=(vector(),))


def counter_arithmetic(x):
    a, b = collections.Counter(p=x[0], q=x[3]), collections.Counter({"q": x[2], "r": x[2] ** 2})
    c = (a + b) | (a - b)
    c.subtract(b)
    return c["q"] * c["p"] + c["missing"] + (+c)["p"] + (a & b)["q"]


def case_counter_arithmetic():
    return dict(f=counter_arithmetic, args=(vector(),))


def deque_methods(x):
    d = collections.deque(x, maxlen=4)
    d.rotate(1)
    d.extendleft(x[:2] ** 2)
    d.reverse()
    d += [x[0] * x[1]]
    del d[1]
    return d[0] * d[-1] + sum(d * 2) + (d + d)[1] + d.index(d[1]) * d.copy().pop()


def case_deque_methods():
    return dict(f=deque_methods, args=(vector(),))


class Node:
    def __init__(self, weight):
        self.weight = weight


def sets_of_objects(x):
    nodes = [Node(v) for v in x]
    a, b = set(nodes[:3]), frozenset(nodes[2:])
    c = a.symmetric_difference(b)
    c.difference_update(nodes[:1])
    c.intersection_update(nodes)
    c ^= {nodes[2]}
    return sum(n.weight**3 for n in c) * (a <= a | b) + len(b.copy())


def case_sets_of_objects():
    return dict(f=sets_of_objects, args=(vector(),))


def bisect_with_key(x):
    rows = sorted((v, v * v) for v in x)
    bisect.insort(rows, (x[0] * x[2], x[1]), key=lambda row: row[0])
    k = bisect.bisect(rows, 0.1, key=operator.itemgetter(0))
    d = collections.deque(sorted(x))
    bisect.insort(d, x[0] * x[3])
    return rows[k][0] * rows[k][1] + d[4]


def case_bisect_with_key():
    return dict(f=bisect_with_key, args=(vector(),))


def statistics_harmonic(x):
    return statistics.harmonic_mean([float(v * v) for v in x])


def case_statistics_harmonic():
    return dict(f=statistics_harmonic, args=(vector(),))


def statistics_variance_keywords(x):
    a = x.tolist()
    return statistics.variance(a, xbar=a[0]) + statistics.pstdev(data=a, mu=a[1])


def case_statistics_variance_keywords():
    return dict(f=statistics_variance_keywords, args=(vector(),))


def statistics_regression(x):
    a, b = x.tolist(), (x * x).tolist()
    line = statistics.linear_regression(a, b)
    return line.slope * line.intercept + statistics.correlation(a, b) + statistics.covariance(a, b)


def case_statistics_regression():
    return dict(f=statistics_regression, args=(vector(),))


def normal_dist_quantile(x):
    return (
        statistics.NormalDist(x[1], x[3]).inv_cdf(x[0])
        + statistics.NormalDist.from_samples(x.tolist()).stdev
    )


def case_normal_dist_quantile():
    return dict(f=normal_dist_quantile, args=(vector(),))


@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    bias: float = 0.0
    inner: list = dataclasses.field(default_factory=list)


def dataclass_asdict(x):
    layer = Layer(x * x, x[0], [Layer(x, x[1])])
    d, t = dataclasses.asdict(layer), dataclasses.astuple(layer)
    d["weight"] *= x
    return score(d["weight"] + layer.weight) * d["inner"][0]["bias"] + t[1]


def case_dataclass_asdict():
    return dict(f=dataclass_asdict, args=(vector(),))


class Activation(enum.Enum):
    TANH = enum.member(np.tanh)
    SQUARE = enum.member(lambda v: v * v)

    def __call__(self, v):
        return self.value(v)


class Planet(enum.Enum):
    EARTH = (5.9, 6.3)
    MARS = (0.6, 3.3)

    def __init__(self, mass, radius):
        self.mass, self.radius = mass, radius

    def weight(self, m):
        return m * self.mass / self.radius**2


class Unit(float, enum.Enum):
    KILO = 1000.0


def enums(x):
    total = sum(score(a(x)) for a in Activation)
    return (
        total
        + Planet["MARS"].weight(x[0]) * Planet.EARTH.weight(x[1])
        + Unit.KILO * x[2] * 1e-3
        + np.sum(x / Unit.KILO)
    )


def case_enums():
    return dict(f=enums, args=(vector(),))


def exit_stack(x):
    a = x.copy()

    def scale(k):
        a[:] = np.sin(a) * k

    with contextlib.ExitStack() as stack:
        stack.callback(scale, x[0])
        stack.callback(scale, k=x[1])
        stack.enter_context(np.errstate(all="ignore"))
    return score(a)


def case_exit_stack():
    return dict(f=exit_stack, args=(vector(),))


def random_module(x):
    r = random.Random(3)
    items = list(x * x)
    r.shuffle(items)
    return (
        r.gauss(x[0], x[3]) * r.uniform(x[1], x[2])
        + r.choice(items) * r.sample(items, 2)[1]
        + r.choices(items, weights=x * x, k=2)[0]
        + r.expovariate(x[0])
        + r.triangular(x[1], x[3])
    )


def case_random_module():
    return dict(f=random_module, args=(vector(),))


def simple_queue(x):
    q = queue.SimpleQueue()
    q.put(x[0] * x[1])
    return q.get() * x[2]


def case_simple_queue():
    return dict(f=simple_queue, args=(vector(),))


SCALE = contextvars.ContextVar("scale", default=1.0)


def context_variable(x):
    token = SCALE.set(x[0] * x[1])
    try:
        return (lambda: SCALE.get() * 2.0)() * x[2]
    finally:
        SCALE.reset(token)


def case_context_variable():
    return dict(f=context_variable, args=(vector(),))


def weak_dictionaries(x):
    node = Node(x[0])
    by_name, extra = weakref.WeakValueDictionary(a=node), weakref.WeakKeyDictionary()
    extra[node] = x[1] * x[2]
    return (
        by_name["a"].weight * extra[node]
        + weakref.proxy(node).weight
        + next(iter(weakref.WeakSet([node]))).weight
    )


def case_weak_dictionaries():
    return dict(f=weak_dictionaries, args=(vector(),))


class Stateful:
    def __init__(self, a):
        self.a, self.cache = a, None

    def __getstate__(self):
        return {"a": self.a * self.a}

    def __setstate__(self, state):
        self.a, self.cache = state["a"], np.sin(state["a"])


def deepcopy_with_getstate(x):
    twin = copy.deepcopy(Stateful(x))
    return score(twin.a * twin.cache)


def case_deepcopy_with_getstate():
    return dict(f=deepcopy_with_getstate, args=(vector(),))


def copy_of_odd_containers(x):
    parts = copy.deepcopy(
        [
            collections.deque([x[0]]),
            collections.OrderedDict(a=x[1]),
            {Node(x[2])},
            functools.partial(operator.mul, x[3]),
            collections.Counter(a=x[4]),
            ValueError(x[0]),
        ]
    )
    return (
        parts[0][0] * parts[1]["a"] * parts[2].pop().weight * parts[3](2.0) * parts[4]["a"]
        + parts[5].args[0]
    )


def case_copy_of_odd_containers():
    return dict(f=copy_of_odd_containers, args=(vector(),))


def deepcopy_keeps_sharing(x):
    a = x * x
    c = copy.deepcopy({"p": a, "q": (a,), "r": np.asarray(a), "s": a[:]})
    c["p"] *= x
    return score(c["q"][0]) + 2 * score(c["r"]) + 3 * score(c["s"])


def case_deepcopy_keeps_sharing():
    return dict(f=deepcopy_keeps_sharing, args=(vector(),))


class Item:
    def __init__(self, v, name=""):
        self.v, self.name = v, name

    def __lt__(self, o):
        return abs(self.v) < abs(o.v)

    def __eq__(self, o):
        return isinstance(o, Item) and self.name == o.name

    def __hash__(self):
        return hash(self.name)

    def __repr__(self):
        return f"Item({self.v:.2f})"


def items(x):
    return [Item(v, str(k)) for k, v in enumerate(x)]


def ordering_objects_every_way(x):
    a = items(x)
    s = sorted(a, reverse=True)
    a.sort()
    bisect.insort(a, Item(x[0] * x[1], "n"))
    bisect.insort_left(a, x=Item(x[2] ** 2, "m"))
    k = bisect.bisect_left(a, x=a[2]) + bisect.bisect(a, a[3], 1, 6)
    return (
        s[0].v * a[k % 7].v
        + min(a[1], a[4]).v * max(a).v
        + heapq.nlargest(2, a)[1].v
        + heapq.nsmallest(1, a)[0].v
        + heapq.nlargest(2, a, lambda i: i.v)[1].v
        + min([], default=a[0]).v
        + next(heapq.merge(a[2:], a[:2])).v
    )


def case_ordering_objects_every_way():
    return dict(f=ordering_objects_every_way, args=(vector(),))


def objects_keyed_by_name(x):
    a = items(x)
    d = {i: i.v**2 for i in a}
    g = collections.defaultdict(list)
    g[a[0]].append(x[1])
    return (
        d[Item(0.0, "1")] * len(set(a) - {Item(1.0, "2")})
        + a[a.index(Item(0.0, "3"))].v * g[a[0]][0]
        + collections.Counter(a)[a[0]] * x[2]
    )


def case_objects_keyed_by_name():
    return dict(f=objects_keyed_by_name, args=(vector(),))
