"""``profile``, on a clock that counts: it ticks once for each look at it, and when told to."""

import collections
import importlib
import inspect
import queue
import sys

import numpy as np
import pytest

import adcompiler as ad
from adcompiler.diagnostics import profiling

TICK = 1e-7


class Clock:
    now = 0.0

    def __call__(self):
        self.now += TICK
        return self.now


CLOCK = Clock()


@pytest.fixture(autouse=True)
def counting(monkeypatch):
    monkeypatch.setattr(profiling, "clock", CLOCK)


def line_with(text, function):
    lines, first = inspect.getsourcelines(function)
    return next(number for number, line in enumerate(lines, first) if text in line)


def force(k, x):
    return k * np.sin(x)


def swing(k):
    x, v = 1.0, 0.0
    for _ in range(200):
        v -= 0.01 * force(k, x)
        x += 0.01 * v
    return x * x


def test_typed_lines_come_slowest_first_and_a_loop_has_a_remedy():
    gradient = ad.grad(swing)
    report = gradient.profile(1.3)
    assert report.result == gradient(1.3)
    seconds = [line.seconds for line in report.lines]
    assert seconds == sorted(seconds, reverse=True) and seconds[-1] > 0
    assert {(line.file, line.how) for line in report.lines} == {(__file__, "typed")}
    found = {line.line: line for line in report.lines}
    assert 'target="numba"' in found[line_with("np.sin", force)].remedy
    assert found[line_with("np.sin", force)].seconds > 2 * 200 * TICK  # Both sweeps count.
    assert found[line_with("return", swing)].remedy is None
    assert f"{__file__}:{report.lines[0].line}" in str(report) and "<td>" in report._repr_html_()


def test_code_with_no_loop_has_no_remedy():
    lines = ad.grad(force).profile(1.3, 0.5).lines
    assert [(line.line, line.remedy) for line in lines] == [(line_with("return", force), None)]


def test_a_package_counts_for_the_line_that_calls_it(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    text = "def relay(x, mailbox):\n    mailbox.put(x * x)\n    return x * mailbox.get()\n"
    (folder / "postal.py").write_text(text)
    monkeypatch.syspath_prepend(folder)
    relay = importlib.import_module("postal").relay
    gradient, mailbox = ad.grad(lambda x, mailbox: relay(x, mailbox)), queue.SimpleQueue()
    (line,) = gradient.profile(0.5, mailbox).lines
    assert line.file == __file__ and "code of postal" in line.remedy
    (entry,) = gradient.explain(0.5, mailbox).dynamic
    assert entry.file == __file__ and "postal.py:2" in entry.reason


@ad.non_differentiable
def tabulate():
    CLOCK.now += 5.0
    return 2.0


def test_a_line_with_no_derivative_is_plain():
    slowest = ad.grad(lambda x: x * tabulate()).profile(1.0).lines[0]
    assert (slowest.line, slowest.how) == (line_with("5.0", inspect.unwrap(tabulate)), "plain")
    assert slowest.seconds == pytest.approx(5.0) and "compute it once" in slowest.remedy


def posted(k, mailbox):
    x = 1.0
    for _ in range(400):
        mailbox.append(k * x)
        x = np.sin(mailbox.popleft()) + x * x / (1.0 + x) - np.cos(k * x)
    return x


def test_a_dynamic_line_is_told_its_cause_and_compiling_is_left_out():
    gradient, mailbox = ad.grad(posted), collections.deque()
    first, second = gradient.profile(0.3, mailbox), gradient.profile(0.3, mailbox)
    slowest = second.lines[0]
    assert (slowest.line, slowest.how) == (line_with("np.sin", posted), "dynamic")
    assert any(
        f"py:{x.line}: {x.reason}" in slowest.remedy for x in gradient.explain(0.3, mailbox).dynamic
    )
    assert first.compiling > 0 and first.seconds < 5 * second.seconds
    assert second.overhead < second.seconds / 20  # The reverse sweep goes to the lines.


def noisy(k):
    x, v = 1.0, 0.0
    for _ in range(200):
        x, v = x + 0.01 * v, v - 0.01 * k * np.sin(x)
        print(end="")
    return x


@pytest.mark.slow
def test_native_lines_and_what_keeps_a_loop_in_python():
    gradient = ad.grad(swing, target="numba")
    lines = gradient.profile(1.3).lines
    assert {(x.how, x.remedy) for x in lines if x.line == line_with("x +=", swing)} == {
        ("native", None)
    }
    with np.errstate(all="call", call=print):
        assert "gave up" in gradient.profile(1.3).lines[0].remedy
    remedy = ad.grad(noisy, target="numba").profile(1.3).lines[0].remedy
    assert f"py:{line_with('print', noisy)}: print" in remedy


def cubes(x, calls):
    calls.append(1)
    return np.sum(x**3)


@pytest.mark.parametrize("make", [ad.value_and_grad, ad.jacobian, ad.hessian, ad.hvp])
def test_every_kind_of_derivative_is_called_once(make):
    calls, args = [0], [np.ones(2)] * (1 + (make is ad.hvp))
    lines = make(cubes).profile(*args, calls).lines
    assert calls == [0, 1] and line_with("np.sum", cubes) in [line.line for line in lines]


def test_an_earlier_tracer_is_put_back_after_an_exception():
    def earlier(*_):
        return None

    before = sys.gettrace()
    sys.settrace(earlier)
    try:
        with pytest.raises(ZeroDivisionError):
            ad.grad(lambda x: x / (x - x)).profile(1.0)
        assert sys.gettrace() is earlier
    finally:
        sys.settrace(before)
