"""``explain`` says what it could not see, refuses nothing that works, and uses the user's words."""

import fractions
import inspect
import queue
import re
import statistics
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import special
from scipy.spatial import cKDTree

import adcompiler as ad

X = np.array([0.5, 1.5, 2.5])


def posted(value):
    mailbox = queue.SimpleQueue()
    mailbox.put(value)
    return mailbox


def callee_from_a_queue(x):
    return posted(special.struve).get()(0, x[0])  # unchecked


def inside_a_library(x):
    return float(fractions.Fraction(float(x[0])))  # unchecked


def back_from_text(x):
    label = f"{x[0]}"  # unchecked
    return posted(1.0).get() * float(label.strip())


def from_a_frame(x):  # unchecked
    return sys._getframe().f_locals["x"][0]


@pytest.mark.parametrize("f", [callee_from_a_queue, inside_a_library, back_from_text, from_a_frame])
def test_a_refusal_that_is_not_foreseen_is_at_least_in_doubt(f):
    report = ad.grad(f).explain(X)
    with pytest.raises(ad.CompileError):
        ad.grad(f)(X)
    lines, first = inspect.getsourcelines(f)
    (marked,) = (first + k for k, text in enumerate(lines) if text.endswith("# unchecked\n"))
    assert marked in [entry.line for entry in report.refused + report.unchecked], report
    assert report.refused or "unchecked" in report.summary


class Angle(float):
    pass


class Probe:
    def __init__(self, reading):
        self.reading, self.order = reading, 1.5


WORKING = {
    "special method": lambda x: x[0].__mul__(x[1]) + float.__add__(float(x[2]), 2.0),
    "subclass": lambda x: Angle(x[0]) * x[1],
    "view": lambda x: np.sum(as_strided(x, (2, 2), (x.itemsize, x.itemsize)) ** 2),
    "polyfill": lambda x: statistics.NormalDist(x[1], x[2]).inv_cdf(0.3),
    "indices": lambda x: x[cKDTree(x[:, None]).query_pairs(1.2, output_type="ndarray")].sum(),
    "key": lambda x: {}.setdefault(x[0], x[1]),
    "constant attribute": lambda x: x[1] * special.struve(0, posted(Probe(x[0])).get().order),
}


@pytest.mark.parametrize("name", WORKING)
def test_what_works_is_not_listed_as_refused(name):
    gradient = ad.grad(WORKING[name])
    assert gradient.explain(X).refused == [] and gradient(X).any()


def test_typed_code_leaves_nothing_unchecked():
    report = ad.grad(lambda x: np.sum(np.sin(x)) * float(fractions.Fraction(1, 3))).explain(X)
    assert report.summary.endswith("0 refused, 0 dynamic")


def unlike(x, mailbox):
    a = (x[0] > 0 and x[1]) * 1j if x[2] > 0 else len(x)
    b = x[a]
    x.flags.writeable = True
    c = iter(x).send
    return mailbox.get() * inspect.signature(c) * b


def test_reasons_quote_the_code_and_name_no_internal_type():
    reasons = [x.reason for x in ad.grad(unlike).explain(X, posted(1.0)).dynamic]
    assert any(reason.startswith("in `mailbox.get`, ") for reason in reasons), reasons
    assert len(reasons) > 2 and not re.search(r"py\.|\]c|~|no rule", " ".join(reasons)), reasons
