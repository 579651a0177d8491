"""Functions whose results have a shape that is known before they run.

A reverse sweep that knows two shapes to be equal has no broadcast to undo, and tapes neither.
"""

import numpy as np

from adcompiler_rules.primitives import frozen

# The result has the shape of the first argument, provided that it has its rank.
KEEP_SHAPE = (
    *(np.real, np.imag, np.round, np.unwrap, np.sort, np.argsort, np.tril, np.triu, frozen),
    *(np.linalg.inv, np.linalg.cholesky),
)
# Called with one natural number, each axis of the result has that extent.
TAKE_EXTENT = np.arange, np.eye, np.identity, np.hanning, np.hamming, np.blackman, np.bartlett
# Called with a matrix and a right-hand side, the result has the shape of the latter.
SOLVE = (np.linalg.solve,)
