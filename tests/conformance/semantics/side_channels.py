"""Values that reach code by no argument or name: refusing is fine, a silent zero is not."""

# ruff: noqa: F841

import array
import ctypes
import fractions
import queue
import sys
import threading
import weakref

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def array_module_shares_memory(x):
    raw = array.array("d", [0.0] * 5)
    np.frombuffer(raw)[:] = x * x
    return raw[0] * x[1]


def case_array_module_shares_memory():
    return dict(f=array_module_shares_memory, args=(vector(),), may_refuse=True)


def ctypes_array_shares_memory(x):
    raw = (ctypes.c_double * 5)()
    np.ctypeslib.as_array(raw)[:] = x * x
    return raw[0] * x[1]


def case_ctypes_array_shares_memory():
    return dict(f=ctypes_array_shares_memory, args=(vector(),), may_refuse=True)


def thread_started_before_the_value_exists(x):
    jobs, results = queue.Queue(), queue.Queue()

    def work():
        while (job := jobs.get()) is not None:
            results.put(job**2)

    threading.Thread(target=work, daemon=True).start()
    jobs.put(x[0])
    jobs.put(None)
    return results.get() * x[1]


def case_thread_started_before_the_value_exists():
    return dict(f=thread_started_before_the_value_exists, args=(vector(),), may_refuse=True)


class Token:
    pass


def weakref_callback_computes(x):
    found, token = [], Token()
    ref = weakref.ref(token, lambda _: found.append(x[0] * x[0]))
    del token
    return found[0] * x[1] + (ref() is None)


def case_weakref_callback_computes():
    return dict(f=weakref_callback_computes, args=(vector(),), may_refuse=True)


def by_import():
    import importlib

    return importlib.import_module(__name__).LATEST * 2.0


def global_through_importlib(x):
    global LATEST
    LATEST = x[0]
    return by_import() * x[1]


def case_global_through_importlib():
    return dict(f=global_through_importlib, args=(vector(),), may_refuse=True)


class Base:
    pass


class Child(Base):
    rate = 0.0


def through_subclasses():
    return Base.__subclasses__()[0].rate * 2.0


def class_found_through_subclasses(x):
    Child.rate = x[0]
    return through_subclasses() * x[1]


def case_class_found_through_subclasses():
    return dict(f=class_found_through_subclasses, args=(vector(),), may_refuse=True)


def current_penalty():
    return sys.exc_info()[1].args[0] * 2.0


def helper_reads_current_exception(x):
    try:
        raise ValueError(x[0])
    except ValueError:
        return current_penalty() * x[1]


def case_helper_reads_current_exception():
    return dict(f=helper_reads_current_exception, args=(vector(),), may_refuse=True)


def callers_a():
    return sys._getframe(1).f_locals["a"] * 2.0


def callers_frame_locals(x):
    a = x[0] * x[1]
    return callers_a() * x[2]


def case_callers_frame_locals():
    return dict(f=callers_frame_locals, args=(vector(),), may_refuse=True)


def traceback_holds_locals(x):
    def fail(v):
        w = v * v
        raise ValueError

    def read(error):
        return error.__traceback__.tb_next.tb_frame.f_locals.get("w", 0.0) * 2

    try:
        fail(x[0])
    except ValueError as error:
        return read(error) * x[1]


def case_traceback_holds_locals():
    return dict(f=traceback_holds_locals, args=(vector(),), may_refuse=True)


class Lazy:
    def __init__(self, v):
        self.v, self.calls = v, []

    def __bool__(self):
        self.calls.append(self.v * self.v)
        return True

    def __lt__(self, other):
        self.calls.append(self.v * other.v)
        return self.v < other.v

    def __repr__(self):
        self.calls.append(self.v * 3.0)
        return "Lazy"

    def __index__(self):
        self.calls.append(self.v * 5.0)
        return 1

    def __hash__(self):
        self.calls.append(self.v * 7.0)
        return 1


def lt_runs_in_sort(x):
    items = sorted(Lazy(v) for v in x)
    return sum(sum(item.calls) for item in items) + x[0]


def case_lt_runs_in_sort():
    return dict(f=lt_runs_in_sort, args=(vector(),), may_refuse=True)


def lt_runs_in_tuple_comparison(x):
    a, b = Lazy(x[0]), Lazy(x[1])
    return ((1, a) < (1, b)) + a.calls[0] * x[2]


def case_lt_runs_in_tuple_comparison():
    return dict(f=lt_runs_in_tuple_comparison, args=(vector(),), may_refuse=True)


def repr_runs_in_print(x):
    a = Lazy(x[0])
    print([a])
    return a.calls[0] * x[1]


def case_repr_runs_in_print():
    return dict(f=repr_runs_in_print, args=(vector(),), may_refuse=True)


def hash_runs_in_dict(x):
    a = Lazy(x[0])
    return {a: 2.0}.popitem()[1] * a.calls[0] * x[1]


def case_hash_runs_in_dict():
    return dict(f=hash_runs_in_dict, args=(vector(),), may_refuse=True)


def fraction_of_active(x):
    return float(fractions.Fraction(float(x[0])) * 3) * x[1]


def case_fraction_of_active():
    return dict(f=fraction_of_active, args=(vector(),), may_refuse=True)
