"""The rules that the CuPy target puts in the place of some of NumPy's."""

from adcompiler_rules.cupy.derivatives import determinant, running_product

NAMESPACE = dict(determinant=determinant, running_product=running_product)
EXAMPLES = "determinant(M); determinant(Ms); running_product(A, 1)"
