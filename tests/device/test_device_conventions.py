"""Where a function of CuPy's has a threshold, a limit or a meaning that its host twin has not."""

import numpy as np
import pytest
from moving import assert_same, to_device
from scipy import fft, linalg, signal

import adcompiler as ad

RNG = np.random.default_rng(0)
SERIES, IMAGE, STENCIL = np.sin(np.arange(40) / 3) + 1, RNG.random((8, 8)), RNG.random((3, 3))
B, A = signal.butter(2, 0.3)
SECTIONS, STATE = signal.butter(4, 0.3, output="sos"), np.array([0.3, -0.1])

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def score(*arrays):
    return sum(np.sum(np.sin(np.real(a).ravel() + np.arange(a.size))) for a in arrays)


def agrees(f, *args):
    derivative = ad.value_and_grad(f, tuple(range(len(args))))
    assert_same(derivative(*to_device(args)), derivative(*args))


def each(programs):
    return pytest.mark.parametrize("program", programs.values(), ids=list(programs))


@pytest.mark.parametrize("size", [127, 128, 5000, 70001])
def test_reductions_on_both_sides_of_the_sizes_at_which_cupy_changes_kernel(cp, size):
    def f(x):
        return np.sum(x * x) + np.sum(np.tanh(x) ** 2) + np.max(2 * x) * np.prod(1 + x / size)

    agrees(f, RNG.random(size))


def filters_in_two_parts(b, a, x):
    head, state = signal.lfilter(b, a, x[:, :1], zi=x[:, :2] ** 2)
    return score(head, *signal.lfilter(b, a, x[:, 1:], zi=state))


@each(
    {
        "filtfilt": (lambda x: np.sum(signal.filtfilt(B, A, x) ** 2), SERIES),
        "a state": (lambda x: np.sum(signal.lfilter(B, A, x, zi=STATE)[0] ** 2), SERIES),
        "a state handed on": (filters_in_two_parts, B[:2], 2 * A, IMAGE),
        "sections": (lambda x: score(signal.sosfiltfilt(SECTIONS, x)), SERIES),
        "a number for a": (lambda b, x: score(signal.lfilter(b, 2, x, axis=0)), B, IMAGE),
        "convolve2d": (lambda k: np.sum(signal.convolve2d(IMAGE, k, "same") ** 2), STENCIL),
        "correlate2d": (lambda x, k: score(signal.correlate2d(x, k[:2], "same")), IMAGE, STENCIL),
        "a long stencil": (lambda x, k: score(signal.convolve(k[:2], x, "same")), IMAGE, STENCIL),
        "percentile": (lambda x: np.percentile(x, 90), STENCIL),
        "quantiles": (lambda x: score(np.quantile(x, [0.2, 0.7], axis=1)), IMAGE),
        "roots": (lambda p: np.sum(np.abs(np.roots(p)) ** 3), np.array([1.0, 0.5, 2.0, -1.0])),
        "histogram2d": (lambda x: score(np.histogram2d(x[0], x[1], 2, weights=x[2])[0]), IMAGE),
        "require": (lambda x: score(np.require(x, float, "F")), STENCIL),
        "stft": (lambda x: score(np.abs(signal.stft(x, nperseg=8)[2])), SERIES),
        "constant weights": (lambda x: score(x * np.cov(ad.stop_gradient(x), aweights=B)), STENCIL),
        "windows": (lambda x: score(x * np.hanning(len(x)), x * np.kaiser(len(x), 0.7)), SERIES),
        "a design": (lambda x: score(signal.decimate(x, 2)), SERIES),
        "interp": (lambda x: score(np.interp(x.T, np.arange(2.0), STATE)), STENCIL),
        "complex ends": (
            lambda x: score(*[np.fft.irfft(x * (1 + 2j), n) for n in (4, 5)]),
            STENCIL,
        ),
    }
)
def test_the_device_gives_the_answers_of_the_host(cp, program):
    agrees(*program)


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize(("cosine", "sine"), [(fft.dct, fft.idst), (fft.idct, fft.dst)])
def test_cosine_and_sine_transforms(cp, kind, cosine, sine):
    def f(x):
        first = cosine(x, kind, norm="forward", orthogonalize=kind > 2)
        return score(first, sine(x, kind, 5, 0, "ortho", orthogonalize=kind < 4))

    agrees(f, STENCIL)


def test_the_state_of_cupys_own_filter_is_not_taken_for_scipys(cp):
    from cupyx.scipy.signal import lfilter, lfilter_zi

    b, a, x = to_device((B, A, SERIES))

    def filtered(x):
        return lfilter(b, a, x, zi=lfilter_zi(b, a))[0].sum()

    assert float(ad.grad(lambda s: s * filtered(x))(cp.ones(()))) == pytest.approx(
        float(filtered(x))
    )
    with pytest.raises(ad.CompileError, match=r"(?s)conventions\.py:\d+.*zi"):
        ad.grad(filtered)(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda b: np.linalg.solve(STENCIL + np.eye(3), b),
        lambda b: np.linalg.inv(b),
        lambda b: np.cumsum(b, axis=0),
        lambda b: np.fft.fft(b, axis=0),
        lambda b: linalg.solve_triangular(STENCIL, b),
        lambda b: 2 * b.T,
        lambda b: np.sin(b.T) + 1,
    ],
)
def test_a_write_through_ravel_reaches_what_it_would_in_numpy(cp, make):
    def f(b):
        x = make(b)
        x.ravel()[0] = 0.0
        return np.sum(np.abs(x) ** 2)

    agrees(f, STENCIL)


def test_a_limit_of_cupys_is_named_with_the_line(cp):
    def f(x):
        return np.sum(x * np.lexsort(np.stack([x, -x])))

    with pytest.raises(ad.CompileError, match=r"(?s)conventions\.py:\d+.*CuPy's numpy.lexsort"):
        ad.grad(f)(cp.asarray(STENCIL))
