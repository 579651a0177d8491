"""``scipy.signal``."""

from scipy import signal

from adcompiler_rules.registry import compiled_through
from adcompiler_rules.scipy.signal import convolutions, recursive, smoothing, spectra  # noqa: F401

compiled_through(signal.bilinear, signal.cont2discrete, signal.lsim)
compiled_through(signal.decimate, signal.resample_poly, signal.stft)
