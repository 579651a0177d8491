"""The extra evaluations of a callback leave alone what is not the callback's to change."""

import logging
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.spatial.transform import Rotation
from solver_checks import P, close

import adcompiler as ad

TICKS, CALLS = 0, 0


@pytest.fixture
def pool():
    with ThreadPoolExecutor(3) as pool:
        yield pool


class Plant:
    def __init__(self, meanwhile):
        self.options, self.seen, self.results = {"power": 3, "ticks": 0}, [], []
        self.calls, self.ticks, self.meanwhile = 0, 0, meanwhile

    def excess(self, x, a):
        global CALLS
        CALLS, self.calls = CALLS + 1, self.calls + 1
        self.seen.append(1)
        self.meanwhile()
        return x ** self.options["power"] - a

    def tick(self):
        global TICKS
        TICKS, self.ticks = TICKS + 1, self.ticks + 1
        self.options["ticks"] += 1
        self.results.append(np.random.random())
        print("tick")
        logging.getLogger("plant").warning("tick")
        warnings.warn("tick", stacklevel=1)


def test_another_thread_keeps_its_writes_and_its_output(capsys, caplog):
    def serve():
        nonlocal served
        while asked.acquire() and not stopped.is_set():
            plant.tick()
            served += 1
            answered.release()

    def root(a):
        return optimize.brentq(plant.excess, 0, 2, (a,))

    global TICKS, CALLS
    asked, answered, stopped = threading.Semaphore(0), threading.Semaphore(0), threading.Event()
    plant = Plant(ad.non_differentiable(lambda: asked.release() or answered.acquire()))
    TICKS = CALLS = served = 0
    (thread := threading.Thread(target=serve)).start()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            root(0.7)
            plain = plant.calls
            close(ad.grad(root)(0.7), 0.7 ** (-2 / 3) / 3, 1e-9)
    finally:
        stopped.set()
        asked.release()
        thread.join()
    assert served > CALLS == plant.calls == len(plant.seen) == 2 * plain
    counts = TICKS, plant.ticks, plant.options["ticks"], len(set(plant.results)), len(caught)
    assert {*counts, len(caplog.messages), capsys.readouterr().out.count("tick")} == {served}


def test_threads_may_share_a_callback_that_keeps_a_history(pool):
    def root(a):
        return optimize.brentq(lambda x: history.append(1) or x**3 - a, 0, 2)

    history, points = [], np.linspace(0.2, 1.0, 24)
    values = [*map(root, points)]
    expected, history[:] = len(history), []
    close(np.array([*pool.map(ad.grad(root), points)]), np.array(values) / points / 3, 1e-9)
    assert len(history) == expected


def test_the_caller_may_count_in_a_global(pool):
    def final(k):
        return integrate.solve_ivp(lambda t, y: -k * np.sin(y), (0, 5), [1.0], rtol=1e-8).y[0, -1]

    global TICKS
    TICKS = 0
    for _ in pool.map(ad.grad(final), np.linspace(0.2, 1.0, 24)):
        TICKS += 1
    assert TICKS == 24


def test_a_log_file_is_written_once(tmp_path):
    def excess(x, a):
        with open(tmp_path / "log", "a") as log:
            print("step", file=log)
        return x**3 - a

    count = optimize.brentq(excess, 0, 2, (0.7,), full_output=True)[1].function_calls
    close(ad.grad(lambda a: optimize.brentq(excess, 0, 2, (a,)))(0.7), 0.7 ** (-2 / 3) / 3, 1e-9)
    assert (tmp_path / "log").read_text() == "step\n" * 2 * count


def hook(self, *args):
    raise AssertionError("a plain call never runs this")


class Guarded(np.ndarray):
    tobytes = view = __eq__ = __ne__ = __getattr__ = hook
    flags = dtype = property(hook)


class Table(dict):
    __iter__ = keys = values = items = __eq__ = __getattr__ = hook


class History(list):
    __iter__ = clear = extend = __eq__ = hook


class Callback:
    __getattr__ = __eq__ = hook
    __hash__ = None

    def __init__(self, held):
        self.held, self.history = held, History()

    def __call__(self, x, a):
        self.history.append(1)
        return x**3 - a


def chain_of(link):
    chain = 0.5
    for _ in range(3000):
        chain = link(chain)
    return chain


def in_its_own_defaults():
    def function(itself=None):
        pass

    function.__defaults__ = (function,)
    return function


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ones(2).view(Guarded),
        lambda: Table(k=1.0),
        lambda: chain_of(lambda rest: (rest,)),
        lambda: chain_of(Callback),
        in_its_own_defaults,
    ],
    ids=["array", "dict", "tuples", "instances", "function"],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_what_a_callback_holds_is_only_looked_at(make, is_alone, pool):
    def root(a):
        return optimize.brentq(callback, 0, 2, (a,))

    callback = Callback(make())
    if not is_alone:
        pool.submit(int).result()
    root(0.7)
    count = len(callback.history)
    close(ad.grad(root)(0.7), 0.7 ** (-2 / 3) / 3, 1e-9)
    assert len(callback.history) == 2 * count


def test_an_array_whose_memory_belongs_to_cython():
    def f(x):
        return optimize.brentq(lambda y: y - (matrix @ x)[0], -3, 3)

    matrix = Rotation.from_euler("z", 0.3).as_matrix()
    close(ad.grad(f)(P), matrix[0], 1e-9)
