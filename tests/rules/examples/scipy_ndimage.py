"""``scipy.ndimage``."""

import numpy as np
from scipy import ndimage


def into(function, image, *args):
    output = np.zeros_like(image)
    function(image, *args, output=output)
    return output


NAMESPACE = dict(ndimage=ndimage, into=into)
INPUTS = {"image": np.sin(np.arange(30.0) ** 1.5).reshape(5, 6)}
INPUTS |= {"points": np.array([[-0.7, 0.3, 2.4, 3.8, 5.6], [1.2, 4.7, -1.4, 0.4, 6.3]])}

EXAMPLES = """
ndimage.correlate1d(A, u); ndimage.correlate1d(A, v, 0, mode="constant", cval=s, origin=1)
ndimage.correlate1d(u, image[0], mode="mirror"); ndimage.convolve1d(T, v, 1, mode="wrap")
ndimage.correlate(image, A, mode="nearest", origin=(1, -1)); ndimage.correlate(v, u)
ndimage.convolve(image, z, mode="constant", cval=s); ndimage.uniform_filter1d(A, n, mode="mirror")
ndimage.uniform_filter(image, (3, 4), mode="constant", cval=s)
ndimage.gaussian_filter1d(A, s, 0, 1)
ndimage.gaussian_filter(image, (s, 0), mode=("wrap", "nearest")); ndimage.laplace(A)
ndimage.gaussian_filter(A, y[:2], (2, 0), radius=2); ndimage.gaussian_laplace(A, r)
ndimage.gaussian_gradient_magnitude(A, r); ndimage.sobel(A, 0); ndimage.prewitt(A, mode="wrap")
into(ndimage.correlate1d, A, u); into(ndimage.gaussian_filter, A, 1.0)

ndimage.spline_filter1d(A, 2, 0); ndimage.spline_filter1d(np.tile(image, 9), 5)
ndimage.spline_filter(image, mode="grid-wrap"); ndimage.map_coordinates(image, points)
ndimage.map_coordinates(image, points, order=0)
ndimage.map_coordinates(image, points, order=1, mode="grid-constant", cval=s)
ndimage.map_coordinates(image, points, order=1, mode="nearest")
ndimage.map_coordinates(image, points, order=2, mode="grid-wrap")
ndimage.map_coordinates(image, points, mode="nearest")
ndimage.map_coordinates(image, points, order=5, mode="mirror")
ndimage.shift(image, (s, -t), mode="reflect"); ndimage.shift(v, s, mode="grid-constant")
ndimage.zoom(A, 1.5); ndimage.zoom(A, (2, 0.5), order=1, mode="nearest", grid_mode=True)
ndimage.affine_transform(image, z[:, :2], y[:2], (3, 3), order=1)

ndimage.median_filter(A, 3); ndimage.rank_filter(A, 1, (2, 2), mode="constant", cval=s)
ndimage.percentile_filter(v, 30, 3); ndimage.minimum_filter(A, footprint=np.eye(2))
ndimage.maximum_filter(A, 2); ndimage.minimum_filter1d(A, 3); into(ndimage.maximum_filter1d, A, 2)
ndimage.grey_erosion(A, 2); ndimage.grey_dilation(A, 2); ndimage.grey_opening(A, 2)
ndimage.grey_closing(A, 2); ndimage.morphological_gradient(A, 2); ndimage.white_tophat(A, 2)
ndimage.black_tophat(A, 2)
"""

# These get every check, and stand for the others.
SAMPLE = r"correlate1d\(A, v|\.convolve\(|filter1d\(A, s|order=1, mode=.grid"

EXCEPTIONS = {
    "dynamic": r"(median|rank|percentile|imum)_filter|grey_|morpho|tophat",
    "repetitive": f"^(?!.*({SAMPLE}))",
}
