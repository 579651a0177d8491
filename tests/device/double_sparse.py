"""The stand-in's sparse matrices, which have their storage and their products with arrays."""

from double_arrays import counts, fresh, host
from scipy import sparse


class spmatrix:  # noqa: N801
    """Each is made from a matrix of SciPy's."""

    __array_priority__ = 101

    def __init__(self, matrix):
        matrix = matrix.asformat(self.format)
        self._shape = matrix.shape
        for name in "data", *self._indices:
            setattr(self, name, fresh(getattr(matrix, name)))
            counts["uploads"] += 1

    @property
    def shape(self):
        return self._shape

    def _on_host(self):
        indices = host([getattr(self, name) for name in self._indices])
        parts = [tuple(indices)] if self.format == "coo" else indices
        return getattr(sparse, type(self).__name__)((host(self.data), *parts), self.shape)

    def __matmul__(self, other):
        return fresh(self._on_host() @ host(other))

    def __rmatmul__(self, other):
        return fresh(host(other) @ self._on_host())

    def __mul__(self, other):
        return self @ other

    def __rmul__(self, other):
        return other @ self


CLASSES = [
    type(f"{layout}_matrix", (spmatrix,), {"format": layout, "_indices": indices})
    for layout, indices in dict(
        csr=("indices", "indptr"), csc=("indices", "indptr"), coo=("row", "col")
    ).items()
]
for _member in spmatrix, *CLASSES, *filter(callable, vars(spmatrix).values()):
    _member.__module__ = "cupyx.scipy.sparse"
