"""Histograms. Counts change only in steps, but weights, edges and densities vary smoothly."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, cast, flat
from adcompiler_rules.primitives import binned, times, unsupported
from adcompiler_rules.registry import composite, vjp_rule


def histogram_result(a: Any, bins: Any, bounds: Any, density: Any, weights: Any) -> Any:
    """The trial's range and edges could be invalid."""
    bounds = None if bounds is None else np.arange(2).astype(np.asarray(bounds).dtype)
    edges = np.arange(2).astype(np.asarray(bins).dtype) if np.ndim(bins) else 1
    return binned(a, edges, bounds, density, weights)


def shared_by(chosen: Any, d: Any) -> Any:
    return np.where(chosen, d / cast(np.sum(chosen), np.result_type(d)), 0)


@vjp_rule(binned, result=histogram_result, static=("density",))
def binned_with_pullback(a: Any, bins: Any, bounds: Any, density: Any, weights: Any) -> Any:
    y = binned(a, bins, bounds, density, weights)

    def pullback(d: Any) -> Any:
        (d_counts, d_edges), (heights, edges), samples = d, y, as_array(a)
        inside = (samples >= edges[0]) & (samples <= edges[-1])
        d_a = d_bins = d_range = d_weights = None
        if density:
            widths = np.diff(edges)
            d_widths = -np.real(times(np.conjugate(d_counts), heights / widths))
            if d_edges is not None:
                d_edges = d_edges - np.diff(d_widths, prepend=0, append=0)
        if weights is not None and d_counts is not None:
            if density:
                total = np.conjugate(np.sum(np.where(inside, weights, 0)))
                d_counts = (d_counts / widths - np.vdot(heights, d_counts)) / total
            found = np.searchsorted(edges[1:-1], flat(samples), "right")
            d_weights = np.where(inside, np.reshape(d_counts[found], samples.shape), 0)
        if isinstance(bins, (np.ndarray, tuple)):
            d_bins = d_edges
        else:
            d_last = d_edges @ np.linspace(0, 1, len(edges))
            d_first = np.sum(d_edges) - d_last
            if bounds is not None:
                d_range = np.array([d_first, d_last])
            elif samples.dtype.kind == "f":
                lowest, highest = np.min(a, initial=np.inf), np.max(a, initial=-np.inf)
                d_a = shared_by(samples == lowest, d_first) + shared_by(samples == highest, d_last)
        return d_a, d_bins, d_range, None, d_weights

    return y, pullback


@composite(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if np.iscomplexobj(a):
        unsupported("the samples are complex")
    heights, edges = binned(as_array(a), bins, range, density, weights)
    return heights, bins if isinstance(bins, np.ndarray) and bins.ndim == 1 else edges


@composite(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    return np.histogram(a, bins, range, weights=weights)[1]
