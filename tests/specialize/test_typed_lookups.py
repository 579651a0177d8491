"""Dicts and sets with keys of every kind, heaps and orderings stay on the typed route."""

import bisect
import enum
import heapq
import itertools
import operator
import typing
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from functools import partial, reduce
from types import SimpleNamespace

import numpy as np
import pytest
from typed_checks import V, X, check_right, check_typed, slope_of

import adcompiler as ad

PROGRAMS = []
GROUPS = np.array([2, 0, 2, 1, 0] * 8)  # Too long to be unrolled.
SCALES = {0: 1.5, 1: -0.5, 2: 0.25}
NEIGHBOURS = {k: [(k + 1) % 5, (k + 3) % 5][: 1 + k % 2] for k in range(5)}
HELD = {0, 3}


class Phase(enum.Enum):
    GAS, LIQUID = "gas", "liquid"


DENSITIES = {Phase.GAS: 0.1, Phase.LIQUID: 2.0}


def typed(f):
    PROGRAMS.append(f)
    return f


@typed
def history_by_name(x):
    history = defaultdict(list)
    for value in x:
        history["level"].append(value**2)
        history["field"].append(value * x)
    return np.prod(history["level"]) + np.max(history["field"]) + len(history["unused"])


def scaled(x):
    return x * getattr(scaled, "factor", 1.0) + getattr(scaled, "offset", 0.5)


scaled.factor = 3.0


@typed
def attributes_of_functions(x):
    def weighted(weight):
        def term(y):
            return term.weight * y

        term.weight = weight
        return term

    first, second = weighted(x[0]), weighted(2.0)
    second.weight += x[1]
    return np.sum(first(x) * second(scaled(x))) + hasattr(first, "bias")


@typed
def sums_by_group(x):
    sums = defaultdict(float)
    for k, group in enumerate(GROUPS):
        sums[group] += x[k % 5] * k / 40
    return sum(place * total**2 * (key + 1) for place, (key, total) in enumerate(sums.items()))


@typed
def members_by_group(x):
    members = defaultdict(list)
    for k, group in enumerate(GROUPS):
        members[group].append(np.sin(k * x[k % 5]))
    return sum(sum(members[key]) ** 2 * key for key in sorted(members))


@typed
def places_by_group(x):
    places = defaultdict(list)
    for k, group in enumerate(GROUPS):
        places[group].append(k % 5)
    return sum(x[found[0]] * x[found[-1]] * len(found) for found in places.values())


@typed
def arrays_in_buckets(x):
    buckets = [[] for _ in x]
    for k in range(len(GROUPS)):
        buckets[k % len(x)].append(np.sin(k * x))
    return sum(bucket[0] @ bucket[-1] for bucket in buckets)


@typed
def table_that_grows(x):
    entries = {}
    for k in range(40 * len(x)):
        key = k * k % 61 - 30, -1024 * (k % 3)
        entries[key] = 0.5 * entries.get(key, 1.0) + x[k % 5] ** 2
    return sum(np.cos(k) * value for k, value in enumerate(entries.values())) / len(entries)


@typed
def table_from_a_comprehension(x):
    rows = {3 * k: x * np.cos(k) for k in range(len(GROUPS))}
    rows[6] *= x
    return np.sum(rows[3 * GROUPS[0]] * rows.setdefault(1, x) + rows[1]) * (4 not in rows)


@typed
def counted(x):
    counts, letters = Counter(GROUPS), Counter("abca")
    return sum(counts[k] * x[k] ** 2 for k in range(len(x))) * letters["a"] + letters["z"]


@typed
def looked_up_at_run_time(x):
    total = sum(SCALES[group] * x[group] ** 2 for group in GROUPS)
    for k in range(len(x)):
        total += SCALES.get(k, 3.0) * sum(x[k] * x[j] for j in NEIGHBOURS[k]) * (k not in HELD)
    return total


@typed
def updated_by_label(x):
    totals = {"up": 0.0, "down": 0.0}
    for value in x:
        totals["up" if value > 0 else "down"] += value**2
    return totals["up"] * totals["down"] ** 2


@typed
def keyed_by_members(x):
    return sum(DENSITIES[Phase.GAS if v > 0 else Phase.LIQUID] * v**3 for v in x)


@typed
def unlike_items_at_a_run_time_index(x):
    options = [(x[0], x), (2.0, x * x), (x[1] * x[2], np.sin(x))]
    return sum(options[g - 1][0] * options[-g][1][g] for g in GROUPS)


@typed
def sets_of_names(x):
    names = sorted({name for pair in (("b", "a"), ("c", "a")) for name in pair} - {"c"} | {"d"})
    return sum(x[k] ** 2 * "abcd".index(name) for k, name in enumerate(names))


@typed
def shortest_paths(x):
    distances, waiting, done = {0: 0.0}, [(0.0, 0)], set()
    while waiting:
        distance, node = heapq.heappop(waiting)
        if node in done:
            continue
        done.add(node)
        for other in NEIGHBOURS[node]:
            if (longer := distance + np.exp(x[other] * x[node])) < distances.get(other, np.inf):
                distances[other] = longer
                heapq.heappush(waiting, (longer, other))
    return sum(d * d for d in distances.values())


@typed
def heap_layout(x):
    heap = list(x)
    heapq.heapify(heap)
    heapq.heappush(heap, heapq.heappushpop(heap, x[0] * x[1]) * heapq.heapreplace(heap, x[2] ** 2))
    bisect.insort(ordered := sorted(x), x[3] / 2)
    ordered.remove(max(ordered))
    return sum(k * v**2 for k, v in enumerate(heap + ordered)) * ordered.index(x[0])


@typed
def ordered_by_tuples(x):
    rows = [(k % 2, v, v * v) for k, v in enumerate(x)]
    by_all, by_first = sorted(rows, reverse=True), sorted(rows, key=operator.itemgetter(0, 0))
    pairs = enumerate(zip(by_all, by_first, strict=True))
    return sum(k * a[1] * b[2] for k, (a, b) in pairs) * max(rows)[2] * min(rows)[2]


@dataclass
class Recorder:
    gain: float
    seen: list = field(default_factory=list)


@typed
def default_factory_and_vars(x):
    first, second = Recorder(x[0]), Recorder(x[1], [x[2]])
    first.seen.append(x[3])
    return sum(vars(r)["gain"] ** 2 * sum(r.__dict__["seen"]) for r in (first, second))


class Named:
    """Its keys would pass for pairs."""

    def __init__(self, x):
        self.x = x

    def keys(self):
        return "ab", "cd"

    def __iter__(self):
        return iter(self.keys())

    def __getitem__(self, name):
        return self.x[self.keys().index(name)]


@typed
def dicts_from_other_mappings(x):
    merged = dict(Named(x)) | dict(OrderedDict(ef=x[2]))
    merged |= dict.fromkeys("g h".split(), x[3])
    return merged["ab"] * merged["cd"] * merged["ef"] + merged["h"] * len(merged)


@typed
def iterators_taken_in_turns(x):
    values, ids = iter(x), itertools.count(1, 2)
    total = next(values) * next(ids)
    for _ in range(len(x) // 2):
        total *= next(values) + next(ids)
    return total + sum(v * sign for v, sign in zip(values, itertools.cycle([1.0, -2.0])))


@typed
def more_of_itertools(x):
    total = sum(a * b**2 for a, b in itertools.permutations(x, 2))
    total += sum(a * b for a, b in itertools.zip_longest(x[2:], x, fillvalue=x[0]))
    return total * sum(itertools.compress(itertools.dropwhile(lambda v: v > 0, x), x > 0))


@typed
def list_rebuilt_from_itself(x):
    level = list(x)
    while len(level) > 1:
        level = [np.sin(a) * b + a for a, b in zip(level, level[1:], strict=False)]
    return level[0]


@typed
def tuples_of_any_length(x):
    times, fields = zip(*[(x[g] * k, np.sin(k * x)) for k, g in enumerate(GROUPS)])  # noqa: B905
    squares = tuple(t * t for t in times[::-2])
    return np.dot(times, np.array(fields)[:, 1]) * squares[-1] + np.concatenate(fields).sum()


@typed
def edges_with_sorted_ends(x):
    weights = defaultdict(float)
    for k in range(1, len(GROUPS)):
        ends = GROUPS[k], k % 3, GROUPS[k - 1]
        weights[tuple(sorted(ends, reverse=True))] += x[k % 5]
    return sum(w**2 * (i + 2 * j + 4 * k) for (i, j, k), w in weights.items())


@pytest.mark.parametrize("f", PROGRAMS)
def test_typed_and_right(f):
    check_typed(f)


@pytest.mark.slow
@pytest.mark.parametrize("f", PROGRAMS)
@pytest.mark.exhaustive
def test_in_native_code(f):
    np.testing.assert_allclose(ad.grad(f, target="numba")(X), ad.grad(f)(X), atol=1e-12)


def in_the_order_of_a_set(x):
    return sum(place * x[key % 5] ** 2 for place, key in enumerate(set(range(45, 0, -11))))


def set_updated_under_another_name(x):
    same = seen = {1}
    seen |= {2}
    return x[len(same)] ** 2


def grows_while_it_is_walked(x):
    items = [v * v for v in x]
    other = items if x[0] > 0 else [x[0]]
    for value in items:
        if len(other) < 8:
            other.append(value * x[1])
    return sum(items)


def written_after_vars(x):
    attributes = vars(recorder := Recorder(x[0]))
    recorder.gain = x[1] ** 2
    return attributes["gain"]


def deleted_from_a_table(x):
    table = {int(group): x[group] for group in GROUPS}
    del table[GROUPS[0]]
    return sum(table.values()) ** 2


def indexed_by_a_long_tuple(x):
    return np.outer(x, x)[tuple(group for group in GROUPS[:2] if group >= 0)] ** 2


def rows_written_while_they_are_zipped(x):
    rows, total = np.outer(GROUPS, x), 0.0
    for column in zip(*rows):  # noqa: B905
        total += sum(column)
        rows *= x[0]
    return total


def new_label(x):
    totals = defaultdict(float, up=0.0)
    for value in x:
        totals["up" if value > 0 else "down"] += value**2
    return totals["up"] * totals["down"]


@pytest.mark.parametrize(
    "f",
    [
        in_the_order_of_a_set,
        set_updated_under_another_name,
        grows_while_it_is_walked,
        written_after_vars,
        deleted_from_a_table,
        indexed_by_a_long_tuple,
        rows_written_while_they_are_zipped,
        new_label,
    ],
)
def test_what_a_polyfill_would_get_wrong(f):
    value, gradient = ad.value_and_grad(f)(X)
    assert value == pytest.approx(f(X))
    assert gradient @ V == pytest.approx(slope_of(f))


def missing_from_a_table(x):
    return {int(group): x[group] for group in GROUPS}[len(x)]


def missing_from_a_dict(x):
    return sum(SCALES[k] * x[k] for k in range(len(x)))


def past_the_last_item(x):
    return sum([x[0], x][0] * [(x, 1.0), (x, x[0])][g][1] for g in GROUPS)


def table_changed_while_it_is_walked(x):
    table = {int(group): x[group] for group in GROUPS}
    for key in table:
        table[key + 3] = x[0]
    return table[0]


def iterator_used_up(x):
    values = iter(x)
    return sum([next(values) for _ in GROUPS])


@pytest.mark.parametrize(
    "f",
    [
        missing_from_a_table,
        missing_from_a_dict,
        past_the_last_item,
        table_changed_while_it_is_walked,
        iterator_used_up,
    ],
)
def test_errors_are_those_of_a_plain_call(f):
    with pytest.raises((LookupError, RuntimeError, StopIteration)) as plain:
        f(X)
    with pytest.raises(plain.type) as ours:
        ad.grad(f)(X)
    assert str(ours.value) == str(plain.value)


def scripted(x, script):
    """Each row of the script is one step on a table, a set, a heap and a sorted list."""
    table, seen, heap, total = {}, set(), [], 0.0
    for step, (action, i, j) in enumerate(script):
        value = x[step % len(x)]
        if action == 0:
            table[i, j] = np.sin(total) + value
        elif action == 1 and (i, j) in table:
            table[i, j] *= value
        elif action == 2:
            total += table.get((i, j), value) * (i * j in seen)
            seen.add(i - j)
        elif action == 3:
            heapq.heappush(heap, (i % 3, step, value * total))
        elif heap:
            total = np.cos(total + heapq.heappop(heap)[2])
    for place, (key, value) in enumerate(sorted(table.items(), key=lambda item: item[0][::-1])):
        total += np.cos(place + key[0]) * value
    return total + len(seen)


@pytest.mark.parametrize(
    "target", ["numpy", pytest.param("numba", marks=[pytest.mark.slow, pytest.mark.exhaustive])]
)
def test_random_steps_agree_with_a_plain_call(target):
    derivative, rng = ad.value_and_grad(scripted, target=target), np.random.default_rng(0)
    assert derivative.explain(X, np.zeros((40, 3), int)).dynamic == []
    for length, spread in itertools.product([0, 1, 7, 60, 400], [1, 3, 50, 2**31]):
        script = np.c_[rng.integers(0, 5, length), rng.integers(-spread, spread, (length, 2))]
        value, gradient = derivative(X, script)
        assert value == pytest.approx(scripted(X, script))
        assert gradient @ V == pytest.approx(slope_of(partial(scripted, script=script)), rel=1e-5)


def test_a_changed_set_takes_effect():
    held = {0}
    derivative = ad.grad(lambda x: sum(x[k] for k in range(len(x)) if k not in held))
    assert derivative(X).tolist() == [0, 1, 1, 1, 1]
    held.symmetric_difference_update({0, 4})
    assert derivative(X).tolist() == [1, 1, 1, 1, 0]


def test_a_gradient_keeps_keys_that_are_members():
    gradient = ad.grad(lambda d: d[Phase.GAS] * d[Phase.LIQUID])(DENSITIES)
    assert gradient == {Phase.GAS: 2.0, Phase.LIQUID: 0.1}


def test_a_letter_is_chosen_at_run_time():
    def f(x):
        total = 0.0
        for value in x:
            total += value**3 if "ABCD"[int(value > 0) + 1] == "C" else value
        return total

    check_typed(f)


def test_a_path_of_keys_is_typed():
    def f(x):
        settings = {"soil": {"depth": 1.0}}
        *parents, last = "soil.depth".split(".")
        reduce(dict.__getitem__, parents, settings)[last] = x[0]
        return settings["soil"]["depth"] * sum(map(settings["soil"].__getitem__, ["depth"]))

    check_typed(f)


def test_a_letter_chosen_at_run_time_is_typed():
    def f(x):
        letter = "cdnp"[int(3 * x[0])]
        is_north = bool(letter) and letter.upper() >= "N" and not letter.isdigit()
        return x[1] ** 2 if is_north is True else x[2]

    check_typed(f)


def test_a_key_from_an_object_of_a_long_list_is_typed():
    elements = [SimpleNamespace(nodes=[k % 5, (k + 2) % 5]) for k in range(70)]

    def f(x):
        matrix = np.zeros((5, 5))
        for element in elements:
            matrix[np.ix_(element.nodes, element.nodes)] += np.outer(x[:2], x[element.nodes])
        return np.sum(matrix**2)

    derivative = ad.grad(f)
    derivative(X)
    assert derivative.explain(X).dynamic == []
    check_right(f)


class Bead:
    count = 0

    def __init__(self, place):
        Bead.count += 1
        self.number, self.place = self.count, place


def test_objects_are_keys():
    def f(x):
        beads = [Bead(x[k]) for k in range(3)]
        for _ in range(len(x)):
            forces = {bead: -bead.place for bead in beads}
            for left, right in itertools.pairwise(beads):
                forces[left] += np.sin(right.place - left.place)
            assert beads[0] in forces and len(forces) == 3
            for bead, force in forces.items():
                bead.place += 0.1 * force * (bead.number - beads[0].number + 1)
        return beads[0].place * beads[2].place + {beads[0]: 1.0}.get(beads[1], x[3])

    check_typed(f)


def test_outside_objects_are_keys_whether_or_not_they_are_one():
    def f(x, first, second):
        gains = {first: x}
        gains[second] = 3.0 * x
        return gains[first] * len(gains)

    derivative, first = ad.grad(f), Bead(0.0)
    assert [derivative(1.0, first, x) for x in (Bead(0.0), first, Bead(0.0))] == [2.0, 3.0, 2.0]


def test_an_object_that_a_branch_chose_is_a_key():
    def f(x):
        first, second = Bead(x[0]), Bead(x[1])
        gains = {first: x[2], second: x[3]}
        return gains[first if x[1] > 0 else second] * first.place

    check_right(f)


def test_a_counter_of_a_class_is_left_as_a_plain_call_leaves_it():
    def f(x):
        return sum(Bead(v).place * Bead.count for v in x)

    derivative = ad.grad(f)
    for start in 0, 10:
        Bead.count = start
        np.testing.assert_array_equal(derivative(X), start + np.arange(1, 6))
        assert Bead.count == start + 5
    assert derivative.explain(X).dynamic == []


def test_a_value_that_may_be_none_is_compared():
    def f(x):
        total, last = 0.0, None
        for k in range(len(x)):
            total += x[k] ** 2 * (last == k // 2) + x[k] * (k // 2 != last)
            last = k // 2
        return total

    check_typed(f)


class Arrhenius(namedtuple("Arrhenius", "factor energy")):
    def __call__(self, kelvin):
        return self.factor * np.exp(-self.energy / kelvin)


def test_a_subclass_of_a_named_tuple_is_typed():
    check_typed(lambda x: Arrhenius(x[0], energy=x[1])._replace(factor=x[2])(x[3]))


def test_an_attribute_of_a_named_tuple_hides_its_method():
    law = Arrhenius(2.0, 0.0)
    derivative = ad.grad(lambda x: x * law.count(2.0) if "count" in vars(law) else x * law.factor)
    assert derivative(1.0) == 2.0
    law.count = lambda x: 5.0
    assert derivative(1.0) == 5.0


def test_slices_aliases_and_equal_dicts_are_typed():
    def f(x):
        total = sum(np.sum(x[key] ** 2) for key in (np.s_[1:], np.index_exp[::2]))
        is_same = {"a": 1, "b": len(x)} == {"b": 5, "a": 1}
        return total * (1 + is_same + isinstance((x,), (typing.Sequence, dict)))

    check_typed(f)


def test_the_columns_of_a_long_list_keep_their_dtypes():
    events = [(0.1 * k, k % 3) for k in range(100)]

    def f(x):
        times, marks = map(np.array, zip(*events))  # noqa: B905
        return x[marks] ** 2 @ times

    check_typed(f)


@dataclass(frozen=True)
class Ion:
    name: str
    charge: int


class Material(enum.Enum):
    STEEL = 200.0, 7.8
    WOOD = 10.0, 0.5

    def __init__(self, modulus, density):
        self.modulus, self.density = modulus, density


def test_equal_frozen_dataclasses_are_one_key():
    def f(x):
        amounts = {Ion("na", 1): x[0], Ion("ca", 2): x[1]}
        amounts[Ion("na", 1)] *= x[2]
        return sum(ion.charge**2 * v * v for ion, v in amounts.items()) * len(amounts)

    check_typed(f)


def test_members_of_an_enumeration_have_attributes():
    check_typed(
        lambda x: sum(m.modulus * x[0] ** m.density for m in Material) * Material["WOOD"].density
    )


def test_a_deque_rotates():
    def f(x):
        ring, total = deque(x), 0.0
        for steps in range(-2, 7):
            ring.rotate(steps)
            total += ring[0] * ring[-1] * steps
        ring.clear()
        return total + len(ring)

    check_typed(f)


def test_arrays_are_enumerated_built_from_indices_and_chained():
    def f(x):
        grid = np.fromfunction(lambda i, j: x[0] * i + x[1] ** j, (2, 2))
        chain = np.linalg.multi_dot([grid * value for value in x])
        return sum(value * (i + 2 * j) for (i, j), value in np.ndenumerate(chain))

    check_typed(f)


@pytest.mark.parametrize("maxlen", [None, 0, 4])
def test_a_deque_grows_at_its_left_end(maxlen):
    def f(x):
        ring, total = deque(maxlen=maxlen), x[0]
        for group in GROUPS:
            ring.appendleft(x[group] * total)
            ring.rotate(group - 1)
            for place, value in enumerate(ring):
                total += np.sin(value) / (place + 20)
        return total

    check_typed(f)
