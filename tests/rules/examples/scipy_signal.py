"""``scipy.signal``."""

import numpy as np
from scipy import signal


def sections(rows):
    """Second-order sections with stable poles."""
    return np.hstack([rows[:, :3], np.ones_like(rows[:, :1]), rows[:, 2:] / 3])


NAMESPACE = dict(signal=signal, sections=sections)
INPUTS = {"trace": np.sin(np.arange(24.0) ** 1.5), "poles": np.array([1.3, -0.4, 0.2])}

EXAMPLES = """
signal.convolve(v, u); signal.convolve(z, A, "same", "fft"); signal.convolve(z, A, "valid")
signal.correlate(v, w, "same"); signal.correlate(A, z, method="direct"); signal.oaconvolve(trace, v)
signal.fftconvolve(A, z, "same"); signal.fftconvolve(A, v[None, :2], "valid", axes=1)
signal.convolve2d(A, z); signal.convolve2d(A, z, "same", "symm"); signal.convolve2d(z, A, "valid")
signal.correlate2d(A, z, "same", fillvalue=s); signal.correlate2d(A, z, boundary="wrap")
signal.correlation_lags(n, 3); signal.upfirdn(v, u, 2, 3, mode="symmetric")
signal.upfirdn(v, A, 3, 2); signal.upfirdn(u, trace, down=5)

signal.lfilter(v, poles, trace); signal.lfilter([s], [1, -t], A, 0); signal.lfilter(u, 1, A)
signal.lfilter(v, poles, trace, zi=u); signal.lfilter(u, poles, x, zi=z[:1, :2])
signal.sosfilt(sections(A), trace); signal.sosfilt(sections(A), v, zi=M[:, :2])
signal.lfilter_zi(v, poles); signal.sosfilt_zi(sections(A)); signal.filtfilt(u, poles, trace)
signal.filtfilt(u, poles, B, 0, "even", 2); signal.sosfiltfilt(sections(A), trace)
signal.lfilter(*signal.butter(n, 0.3), trace)
signal.sosfilt(signal.cheby1(3, 1, 0.3, output="sos"), v); signal.cheby2(n, 20, 0.3)
signal.ellip(n, 1, 20, 0.3); signal.bessel(n, 0.3); signal.firwin(n, 0.3)

signal.detrend(A); signal.detrend(A, 0, "constant"); signal.savgol_filter(trace, 5, 2)
signal.savgol_filter(trace, 6, 3, 1, s); signal.savgol_filter(A, 3, 1, axis=0, mode="mirror")
signal.savgol_coeffs(5, n); signal.get_window("hann", n); signal.hilbert(A); signal.hilbert(A, 5, 0)
signal.resample(B, 7); signal.resample(trace, 10); signal.freqz(v, poles, 5)
signal.freqz(u, poles, y, fs=3.0); signal.freqz_sos(sections(A), 4); signal.sosfreqz(sections(A), y)
signal.welch(trace, s, nperseg=8); signal.csd(trace, trace[4:] ** 2, window=v, detrend="linear")
signal.periodogram(B, nfft=5, axis=0, scaling="spectrum", return_onesided=False)

signal.resample_poly(trace, 2, 3); signal.decimate(trace, 2, 2); signal.stft(trace, nperseg=8)[2]
signal.cont2discrete((M - N, A, B, A.T @ A), s)[:2]; signal.bilinear([1, s], [1, t, 2], 3.0)
signal.butter(2, s); signal.lsim(([1, s], [1, t, 2]), v, np.arange(4.0))[1]
signal.medfilt(v); signal.medfilt2d(A); signal.order_filter(A, np.eye(3), 1)
"""

NEEDS = {"scipy>=1.15": "freqz_sos"}

# These get every check, and stand for the others.
SAMPLE = r"\.convolve\(v|convolve2d\(A, z\)|lfilter\(v|hilbert\(A\)|detrend\(A\)|welch"

EXCEPTIONS = {
    "real": r"resample|freqz|welch|csd|periodogram|savgol",
    "dynamic": r"resample_poly|decimate|stft|cont2discrete|bilinear|butter\(2|lsim|medfilt|order_",
    "never_complex": r"resample_poly|decimate|stft|cont2discrete|bilinear|butter\(2|lsim",
    "odd_when_empty": r"conv|correlate|upfirdn|sosfilt|detrend|welch",
    "repetitive": f"^(?!.*({SAMPLE}))",
}
