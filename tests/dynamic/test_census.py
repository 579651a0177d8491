"""A value that is left among a package's globals is found, without a search at each call."""

import heapq
import zlib

import numpy as np
import pytest
from ledger_checks import X, check, gradient

import adcompiler as ad
from adcompiler.dynamic.core import census, exposure, reach

PACKAGE = """
    import array, contextvars, heapq, sys, weakref
    import numpy as np, pandas as pd

    SETTINGS, STACK, HOOKS, TABLE, ROW = {"rate": 1.0}, [], [], np.ones(2), [1.0]
    LIVE, CURRENT, RATE = weakref.WeakSet(), contextvars.ContextVar("current"), 1.0
    UNITS = [{"name": str(k), "scale": [float(k)]} for k in range(2000)]
    OBJECTS, FRAME = np.ones(2, object), pd.DataFrame({"rate": [1.0]})
    BUFFER, _default = array.array("d", [1.0]), None

    class Model:
        rate = 1.0

    class Registered:
        def __init__(self):
            self.options = {}
            LIVE.add(self)

    class Single:
        def __new__(cls):
            cls.only = super().__new__(cls)
            return cls.only

    class Borg:
        state = {}
        def __init__(self): self.__dict__ = self.state

    class Logged(np.ndarray):
        def __array_finalize__(self, _): STACK.append(self)

    class Quantity:
        def __init__(self, size, unit):
            self.look_up(unit)
            self.size = size

        def look_up(self, unit):
            self.unit = scale_of(unit)

    def scale_of(unit): return UNITS[unit]["scale"][0]
    def push(item=None): STACK.append(Model() if item is None else item)
    def push_first(first, second): STACK.append(first)
    def set_hook(hook): HOOKS[:] = [hook]
    def twice_first_rate_of_top(): return 2.0 * STACK[-1][0].rate
    def overwrite(): TABLE[0] = 7.0
    def pop(): STACK.pop()
    def push_array(): STACK.append(np.zeros(2))
    def enter(): CURRENT.set(Model())
    def apply(read): return 2.0 * read()

    def default():
        global _default
        _default = Model()
        return _default

    def set_rate(rate):
        global RATE
        RATE = rate

    def remember():
        kept = 1.0
        def put(value):
            nonlocal kept
            kept = value
        return put, lambda: 2.0 * kept
    put, twice_kept = remember()

    def twice_late(value):
        scale = 1.0
        HOOKS[:] = [lambda: scale]
        twice_hook()
        scale = value
        return twice_hook()

    def twice_hook(): return 2.0 * HOOKS[0]()
    def twice_setting(): return 2.0 * SETTINGS["rate"]
    def twice_class(): return 2.0 * Model.rate
    def twice_global(): return 2.0 * RATE
    def twice_table(): return 2.0 * TABLE[0]
    def twice_object(): return 2.0 * OBJECTS[0]
    def twice_column(): return 2.0 * FRAME["rate"].to_numpy()[0]
    def twice_row(): return 2.0 * ROW[0]
    def twice_borg(): return 2.0 * Borg.state["rate"]
    def twice_buffer(): return 2.0 * np.frombuffer(BUFFER)[0]
    def twice_caught(): return 2.0 * sys.exc_info()[1].args[0]
    def twice_logged(): return 2.0 * np.asarray(STACK[-1])[0]
    def twice_top(): return 2.0 * STACK[-1].rate
    def twice_first_of_top(): return 2.0 * STACK[-1][0]
    def twice_default(): return 2.0 * _default.rate
    def twice_single(): return 2.0 * Single.only.rate
    def twice_current(): return 2.0 * CURRENT.get().rate
    def twice_live(): return 2.0 * sum(x.options.pop("rate", 0.0) for x in LIVE)
"""


def in_a_dict(p, x):
    p.SETTINGS["rate"] = x
    return p.twice_setting()


def by_update(p, x):
    p.SETTINGS.update(rate=x)
    return p.twice_setting()


def in_a_class(p, x):
    p.Model.rate = x
    return p.twice_class()


def in_the_module(p, x):
    p.RATE = x
    return p.twice_global()


def by_a_global_statement(p, x):
    p.set_rate(x)
    return p.twice_global()


def by_a_nonlocal_statement(p, x):
    p.put(x)
    return p.twice_kept()


def in_a_cell_that_is_assigned_late(p, x):
    return p.twice_late(x)


def in_an_array(p, x):
    p.TABLE[0] = x
    return p.twice_table()


def in_a_list(p, x):
    p.ROW[0] = x
    return p.twice_row()


def in_a_heap(p, x):
    p.ROW.clear()
    heapq.heappush(p.ROW, x)
    return p.twice_row()


def from_a_generator_that_calls_the_package(p, x):
    p.ROW.clear()
    p.ROW.extend(p.scale_of(1) * x for _ in range(1))
    return p.twice_row()


def in_what_was_pushed_unseen(p, x):
    p.push()
    p.STACK[-1].rate = x
    result = p.twice_top()
    p.pop()
    return result


def in_an_array_that_was_pushed_unseen(p, x):
    p.push_array()
    p.STACK[-1][0] = x
    return p.twice_first_of_top()


def in_a_new_object_that_was_handed_over(p, x):
    model = p.Model()
    p.push(model)
    model.rate = x
    return p.twice_top()


def in_a_new_object_that_was_stored(p, x):
    model = p.Model()
    p.STACK.append([model])
    p.STACK.append(p.STACK.pop()[0])
    model.rate = x
    return p.twice_top()


def in_a_new_array_that_was_stored(p, x):
    p.STACK.append(array := np.zeros(2))
    array[0] = x
    return p.twice_first_of_top()


def in_a_new_object_whose_holder_was_handed_over(p, x):
    holder, model = [], p.Model()
    holder.append(model)
    p.push_first(holder, model)
    model.rate = x
    return p.twice_first_rate_of_top()


def in_a_new_list_that_was_handed_over(p, x):
    p.push(row := [])
    row.append(x)
    return p.twice_first_of_top()


def in_a_cell_that_was_handed_over(p, x):
    scale = 1.0
    p.set_hook(lambda: scale)
    scale = x
    return p.twice_hook()


def in_an_array_of_objects(p, x):
    p.OBJECTS[:1] = [x]
    return p.twice_object()


def in_a_data_frame(p, x):
    p.scale_of(1)
    p.FRAME["rate"] = x * np.ones(1)
    return p.twice_column()


def in_a_lazy_default(p, x):
    p.default().rate = x
    return p.twice_default()


def in_a_singleton(p, x):
    p.Single().rate = x
    return p.twice_single()


def in_a_context_variable(p, x):
    p.enter()
    p.CURRENT.get().rate = x
    return p.twice_current()


def in_a_part_of_what_is_weakly_held(p, x):
    registered = p.Registered()
    registered.options["rate"] = x
    return p.twice_live()


def in_a_dict_that_instances_share(p, x):
    p.Borg().rate = x
    return p.twice_borg()


def in_the_exception_at_hand(p, x):
    try:
        raise ValueError(x)
    except ValueError:
        return p.twice_caught()


def in_the_variable_of_a_comprehension(p, x):
    return [p.twice_hook() if k else p.set_hook(lambda: s) for k, s in enumerate((1.0, x))][1]  # noqa: B023


def in_an_array_that_its_class_keeps(p, x):
    (x * np.ones(2)).view(p.Logged)
    return p.twice_logged()


def by_an_ignored_block(p, x):
    model = p.Model()
    model.rate = x
    with ad.ignore():
        p.push(model)
    return p.twice_top()


OURS = {"rate": 1.0}


def behind_a_hook_of_the_user(p, x):
    OURS["rate"] = 1.0
    p.HOOKS[:] = [lambda: OURS["rate"]]
    p.twice_hook()
    OURS["rate"] = x
    return p.twice_hook()


ROUTES = [
    x for name, x in [*globals().items()] if name.startswith(("in_", "by_", "from_", "behind"))
]


@pytest.mark.parametrize("route", ROUTES)
def test_a_stored_value_is_found(install, ledger_alone, monkeypatch, route):
    package = install(PACKAGE)
    monkeypatch.setattr(exposure, "_MEMBERS_PER_CALL", 10**9)  # No refresh is put off.

    def f(x):
        return package.scale_of(3) * route(package, x[0] * x[1]) + x[0]

    check(f, X[:2])


@pytest.mark.parametrize(
    "route", [in_a_dict, in_a_class, in_an_array, in_a_list, by_a_global_statement]
)
def test_so_is_one_that_a_region_stores(install, route):
    package = install(PACKAGE)

    def f(x):
        class Untypable:
            pass

        return package.scale_of(3) * route(package, x[0] * x[1]) + x[0]

    check(f, X[:2])


def test_objects_made_in_the_call_need_no_search_and_no_refresh(install, ledger_alone, monkeypatch):
    package = install(PACKAGE)

    def f(x):
        total = package.scale_of(0)
        for k in range(5):
            quantity = package.Quantity(x[k], k)
            total += quantity.size * quantity.unit * package.scale_of(2)
        return total

    gradient(f, X)
    opened, parts = [], reach.references_of
    monkeypatch.setattr(
        reach, "references_of", lambda x, *a, **k: opened.append(x) or parts(x, *a, **k)
    )
    monkeypatch.setattr(census.Census, "refresh", None)
    np.testing.assert_array_equal(gradient(f, X), 2.0 * np.arange(5))
    assert len(opened) < 100


def test_a_few_short_calls_are_not_worth_a_refresh(install, ledger_alone, monkeypatch):
    package = install(PACKAGE)

    def f(x, options):
        options["rate"] = x[0]
        return package.scale_of(3) * options.pop("rate")

    gradient(f, X, {})
    monkeypatch.setattr(census.Census, "refresh", None)
    np.testing.assert_array_equal(gradient(f, X, {}), [3, 0, 0, 0, 0])


def test_a_buffer_of_a_package_is_not_read_as_a_constant(install):
    package = install(PACKAGE)

    def f(x):
        np.frombuffer(package.BUFFER)[0] = x[0]
        return package.twice_buffer()

    with pytest.raises(ad.CompileError, match="frombuffer"):
        gradient(f, X)


def test_an_ignored_block_that_writes_an_active_array_of_a_package(install):
    package = install(PACKAGE)

    def f(x):
        package.TABLE[:] = x[:2]
        with ad.ignore():
            package.overwrite()
        return package.twice_table() + package.TABLE[1]

    np.testing.assert_array_equal(gradient(f, X), [0, 1, 0, 0, 0])


def test_a_call_that_is_made_twice_changes_a_package_once(install):
    package = install(PACKAGE)

    def f(x):
        key = zlib.crc32(x.tobytes())
        package.push(key)
        package.TABLE += 1.0
        package.Model.rate += 1.0
        return package.SETTINGS.setdefault(key, np.sum(x**2))

    for count in 1, 2:
        np.testing.assert_allclose(gradient(f, X), 2 * X)
        assert (len(package.STACK), len(package.SETTINGS)) == (count, 2)
        assert package.Model.rate == package.TABLE[0] == 1.0 + count
