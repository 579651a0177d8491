"""What is computed through the Fourier transform: spectra, responses and resampling."""

import warnings
from typing import Any

import numpy as np
from scipy import signal

from adcompiler_rules.helpers import as_array, as_inexact, cast
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, pure
from adcompiler_rules.scipy.boundaries import extended
from adcompiler_rules.scipy.signal.smoothing import detrend as detrended
from adcompiler_rules.scipy.support import available


def real_signal(x: Any, axis: int) -> Any:
    """Along the last axis."""
    if np.iscomplexobj(x):
        unsupported("the signal is complex")
    return np.moveaxis(as_inexact(as_array(x)), axis, -1)


def with_mirror_images(spectrum: Any, n: int) -> Any:
    """Double each frequency of a real transform that also stands for its negative."""
    doubled = spectrum.copy()
    doubled[..., 1 : (n + 1) // 2] *= 2
    return doubled


@composite(signal.hilbert)
def hilbert(x: Any, N: Any = None, axis: int = -1) -> Any:
    x = real_signal(x, axis)
    n = x.shape[-1] if N is None else N
    return np.moveaxis(np.fft.ifft(with_mirror_images(np.fft.rfft(x, n), n), n), -1, axis)


@composite(signal.resample)
def resample(x: Any, num: int, *, axis: int = 0) -> Any:
    x = real_signal(x, axis)
    n = x.shape[-1]
    shorter = min(n, num)
    spectrum = np.fft.rfft(x)[..., : shorter // 2 + 1] * (num / n)
    if shorter % 2 == 0 and num != n:  # The highest frequency gains or loses its mirror image.
        spectrum[..., -1] *= 2.0 if num < n else 0.5
    return np.moveaxis(np.fft.irfft(spectrum, num), -1, axis)


# Frequency responses


def frequencies(worN: Any, whole: bool, fs: Any, include_nyquist: bool, dtype: Any) -> Any:
    """In radians a sample."""
    if worN is not None and not isinstance(worN, (int, np.integer)):
        return 2 * np.pi * cast(np.atleast_1d(worN), dtype) / fs
    count, last = 512 if worN is None else worN, 2 * np.pi if whole else np.pi
    return np.linspace(0, last, count, endpoint=include_nyquist and not whole).astype(dtype)


@composite(signal.freqz)
def freqz(
    b: Any,
    a: Any = 1,
    worN: Any = 512,
    whole: bool = False,
    *,
    fs: Any = 2 * np.pi,
    include_nyquist: bool = False,
) -> Any:
    b, a = np.atleast_1d(b), as_inexact(np.atleast_1d(a))
    if b.ndim > 1 or a.ndim > 1 or np.iscomplexobj(a) or np.iscomplexobj(b):
        unsupported("the coefficients are not real vectors")
    w = frequencies(worN, whole, fs, include_nyquist, np.result_type(b, a))
    delay = np.exp(-1j * w)
    return w * (fs / (2 * np.pi)), np.polyval(b[::-1], delay) / np.polyval(a[::-1], delay)


@composite(*available(signal, "freqz_sos sosfreqz"))
def freqz_sos(sos: Any, worN: Any = 512, whole: bool = False, fs: Any = 2 * np.pi) -> Any:
    sos = np.atleast_2d(sos)
    if len(sos) == 0 or sos.shape[1] != 6 or not np.all(sos[:, 3] == 1):
        raise ValueError("sos must have rows of six, in which the fourth entry is 1")
    w, response = freqz(sos[0, :3], sos[0, 3:], worN, whole, fs=fs)
    for section in sos[1:]:
        response = response * freqz(section[:3], section[3:], worN, whole, fs=fs)[1]
    return w, response


# Spectral densities

pure(signal.get_window, signal.firwin, signal.savgol_coeffs, result=lambda *_, **__: np.zeros(1))


def segment_spectra(
    x: Any, taper: Any, noverlap: Any, nfft: int, detrend: Any, is_onesided: bool
) -> Any:
    size = len(taper)
    hop = size - (size // 2 if noverlap is None else noverlap)
    if hop <= 0 or nfft < size or x.shape[-1] < size:
        raise ValueError("noverlap must be below nperseg, and nfft and the signal at least as long")
    segments = x[..., np.arange(0, x.shape[-1] - size + 1, hop)[:, None] + np.arange(size)]
    if detrend:
        segments = detrend(segments) if callable(detrend) else detrended(segments, -1, detrend)
    return (np.fft.rfft if is_onesided else np.fft.fft)(segments * cast(taper, x.dtype), nfft)


@composite(signal.csd, static=("return_onesided", "axis"))
def csd(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> Any:
    x, y = real_signal(x, axis), real_signal(y, axis)
    if scaling not in ("density", "spectrum"):
        raise ValueError(f"Unknown scaling: {scaling}")
    length = max(x.shape[-1], y.shape[-1])
    x, y = [extended(s, s.ndim - 1, 0, length - s.shape[-1], "constant") for s in (x, y)]
    if isinstance(window, (str, tuple)):
        size = 256 if nperseg is None else int(nperseg)
        if size > length:
            warnings.warn("nperseg is greater than the input length, which is used", stacklevel=2)
        taper = signal.get_window(window, min(size, length))
    else:
        taper = as_inexact(as_array(window))
        if nperseg is not None and nperseg != len(taper):
            raise ValueError("value specified for nperseg is different from length of window")
    n = len(taper) if nfft is None else nfft
    left, right = [segment_spectra(s, taper, noverlap, n, detrend, return_onesided) for s in (x, y)]
    density = np.mean(np.conjugate(left) * right, axis=-2)
    power = fs * np.sum(taper * taper) if scaling == "density" else np.sum(taper) ** 2
    density = cast(density / power, density.dtype)
    if return_onesided:
        return np.arange(n // 2 + 1) * (fs / n), np.moveaxis(
            with_mirror_images(density, n), -1, axis
        )
    return np.fft.fftfreq(n) * fs, np.moveaxis(density, -1, axis)


@composite(signal.welch)
def welch(x: Any, *args: Any, **options: Any) -> Any:
    f, density = signal.csd(x, x, *args, **options)
    return f, np.real(density)


@composite(signal.periodogram)
def periodogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = "boxcar",
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> Any:
    x = np.moveaxis(real_signal(x, axis)[..., :nfft], -1, axis)
    window = "boxcar" if window is None else window
    return welch(x, fs, window, x.shape[axis], 0, nfft, detrend, return_onesided, scaling, axis)
