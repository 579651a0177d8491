"""NumPy's public names that need no rule. With the rules and ``unsupported``, these are all."""

from numpy import polynomial
from numpy.polynomial import polyutils

from adcompiler_rules.registry import compiled_through
from adcompiler_rules.unsupported import find

# The dynamic route follows NumPy's own Python, or a definition in ``plain``.
FOLLOWED = """
    apply_over_axes asarray_chkfinite asfortranarray asmatrix bmat broadcast fromfunction fromiter
    trapz matrix frompyfunc histogram2d histogramdd intersect1d kaiser ndenumerate nditer poly
    poly1d polydiv polymul real_if_close require roots row_stack setdiff1d setxor1d trim_zeros
    union1d unique_all unique_counts unique_inverse unique_values unstack vectorize fft.fftfreq
    fft.rfftfreq lib.stride_tricks.as_strided ndarray.flat ndarray.to_device ndarray.tolist
    ndarray.view emath.arccos emath.arcsin emath.arctanh emath.log emath.log10 emath.log2 emath.logn
    emath.power emath.sqrt
"""

# These give no float, or make floats only from integers, text and files.
CONSTANT = """
    __array_namespace_info__ bartlett base_repr binary_repr blackman broadcast_shapes busday_count
    busday_offset busdaycalendar bytes_ can_cast character common_type complexfloating datetime64
    datetime_as_string datetime_data dtype einsum_path errstate finfo flatiter flexible floating
    fromfile fromregex fromstring generic genfromtxt get_include get_printoptions getbufsize geterr
    geterrcall hamming hanning iinfo inexact info integer is_busday iscomplexobj isdtype isfortran
    isnat isrealobj isscalar issubdtype iterable load loadtxt mask_indices may_share_memory
    min_scalar_type mintypecode ndarray ndindex number object_ packbits printoptions promote_types
    record result_type set_printoptions setbufsize seterr seterrcall shares_memory show_config
    show_runtime signedinteger str_ test timedelta64 typename ufunc unpackbits unsignedinteger void
    all any empty ones zeros in1d ndarray.itemset ndarray.newbyteorder ndarray.ptp
    linalg.LinAlgError ndarray.device ndarray.dtype ndarray.flags ndarray.itemsize
    ndarray.nbytes ndarray.ndim ndarray.setflags ndarray.shape ndarray.size ndarray.strides
    polynomial.set_default_printstyle polynomial.chebyshev.chebpts1 polynomial.chebyshev.chebpts2
"""

FAMILIES = "polynomial chebyshev hermite hermite_e laguerre legendre".split()

compiled_through(*filter(None, [find(f"numpy.{name}") for name in FOLLOWED.split()]))
for module in polyutils, *[getattr(polynomial, family) for family in FAMILIES]:
    compiled_through(*filter(callable, [getattr(module, name) for name in module.__all__]))
