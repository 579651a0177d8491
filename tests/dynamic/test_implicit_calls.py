"""Code that Python or the logging module calls by itself, and text that comes back from a log."""

import contextlib
import logging
import signal
import warnings
import weakref

import numpy as np
import pytest
from ledger_checks import X, check

import adcompiler as ad


class Deposit:
    def __init__(self, amount, account):
        self.amount, self.account = amount, account

    def __del__(self):
        self.account.append(np.sin(self.amount))

    def __index__(self):
        self.square = self.amount**2
        return 1


def deleted(x):
    Deposit(x[0], account := [])
    return account[0]


def indexed(x):
    deposit = Deposit(x[0], [])
    return [1.0, 2.0][deposit] * deposit.square


def finalized(x):
    owner, found = set(), []
    weakref.finalize(owner, lambda value: found.append(value**3), x[0])
    del owner
    return found[0]


def signalled(x):
    found = []
    usual = signal.signal(signal.SIGINT, lambda *_: found.append(x[0] ** 3))
    signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual)
    return found[0]


@pytest.mark.parametrize("f", [deleted, indexed, finalized])
def test_what_they_store_has_a_derivative(f):
    members = dict(vars(Deposit))
    check(f)
    assert vars(Deposit) == members


def test_a_signal_handler_that_the_call_installs():
    try:
        signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    except ValueError:
        pytest.skip("this is not the main thread")
    check(signalled)


@pytest.fixture
def log():
    logger = logging.Logger("model")
    yield logger
    for handler in logger.handlers:
        handler.close()


def test_a_logging_handler_that_computes(log):
    class Largest(logging.Handler):
        def emit(self, record):
            self.square = record.args[0] ** 2

    def f(x):
        for item in x:
            log.info("%s", item)
        return handler.square

    log.addHandler(handler := Largest())
    np.testing.assert_allclose(ad.grad(f)(X), [0, 0, 0, 0, 2 * X[-1]])


def test_text_that_is_read_back_is_refused(log, tmp_path):
    log.addHandler(logging.FileHandler(path := tmp_path / "log.txt"))

    def last_logged():
        return np.loadtxt(path, ndmin=1)[-1]

    def logged(x):
        log.info(x[0])
        return last_logged()

    def printed(x):
        with open(tmp_path / "out.txt", "w") as file, contextlib.redirect_stdout(file):
            print(x[0])
        return float((tmp_path / "out.txt").read_text())

    def warned(x):
        with warnings.catch_warnings(record=True, action="always") as caught:
            warnings.warn(f"{x[0]}", stacklevel=1)
        return float(str(caught[0].message))

    def only_logged(x):
        log.info(x[0])
        return float("2.5") * x[0]

    for f in logged, printed, warned:
        with pytest.raises(ad.CompileError, match="read from text"):
            ad.grad(f)(X)
    assert ad.grad(only_logged)(X)[0] == 2.5
