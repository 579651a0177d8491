"""Active values in masked arrays."""

import numpy as np
import pytest
from container_checks import check, compiled, split

import adcompiler as ad

MASKED = np.ma.masked_invalid([0.5, 1.5, np.nan, 2.0, -0.7, 1.2])
W = np.array([0.3, 2.0, 1.1, 0.9, 1.7, 0.6])

TEMPLATE = """
def f(w):
    a = m * w
    b = a.reshape(2, 3)
    return weighted(ma.filled({}, 0.25))
"""
# The first of each line is quick enough for every run.
EXPRESSIONS = """
np.mean((m - w) ** 2); w / m; w[0] * m; float(w[0]) - m; w[0] ** m; -a; abs(a); a % 0.7; a.data[:2]
np.log(a); np.hypot(w, m); ma.sqrt(a); np.maximum(a, 1.0); np.exp(a).sum(); ma.log(w - 1)
a.std(); np.sum(b, axis=0); b.var(1, ddof=1); a.prod(); a.max(); np.min(b, 1); a.cumsum(); a.anom()
ma.masked_less(w, 1); ma.array(w, mask=m.mask).mean(); ma.masked_where(m > 1, w)
ma.masked_invalid(w)
a.compressed(); a[1]; a[[0, 2, 3]]; b.T[1:]; a.filled(w[0]); a.copy(); a.astype(complex).real
[*a[3:]]
ma.average(a, weights=w); ma.median(a); ma.dot(b, b.T); ma.cov(b); ma.sort(a); np.diff(a); a.ptp()
ma.concatenate([a, w]); ma.where(w > 1, a, w); ma.stack([a, w]); a.clip(0.2, 2); a.tolist(0.0)
np.where(w > 1, a, w)[:2]; np.asarray(a)[:2]
np.modf(1.1 * a)[0]; np.average(a); np.linalg.norm(a[3:]); np.dot(a[3:], w[3:])
np.linalg.solve(np.eye(3) + np.outer(w[:3], w[3:]), a[3:]); np.fft.fft(a[3:])
a.take([0, 2, 4]); a.repeat(2); b.ravel(); ma.outer(a, w); ma.power(a, 2); np.ma.sum(w)
float(a[:1].sum())
"""
QUICK = [line.split(";")[0] for line in EXPRESSIONS.strip().splitlines()[:4]]
CASES = [pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in split(EXPRESSIONS)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("expression", CASES)
def test_expression(expression, tmp_path):
    names = dict(np=np, ma=np.ma, m=MASKED)
    check(compiled(TEMPLATE.format(expression), names, tmp_path), W)


def test_stores_and_updates_change_data_and_mask():
    def f(w):
        a = np.ma.array(w**2)
        a[1] = np.ma.masked
        a += MASKED
        a[2] = w[0] * w[1]
        a *= w
        np.sqrt(a, out=a)
        return a.sum() * a.count()

    with np.errstate(invalid="ignore"):
        check(f, W)


@pytest.mark.slow
def test_missing_values_leave_no_nan_in_any_derivative():
    check(lambda w: np.mean((np.tanh(w * MASKED) - MASKED) ** 2), W, order=2)


def test_a_result_is_numpys_own():
    _, result = ad.grad(lambda w: ((a := w / MASKED).sum(), a), has_aux=True)(W)
    assert repr(result) == repr(W / MASKED)
