"""What the real CuPy can show with no GPU: its names and signatures, and that kernels compile.

It needs the ``cuda-check`` extra, so it runs only when named: ``make check-cupy``. Compiling
without a driver takes private names, which is why the version of CuPy is pinned.
"""

import ast
import importlib
import inspect
from pathlib import Path

import cupy
import double_arrays
import double_library
import numpy as np
import pytest
import test_device_differences as differences
import test_device_formulas as formulas
import workloads
from cupy._core import _kernel, _reduction, core
from cupy_backends.cuda.libs import nvrtc
from test_device_workloads import PROGRAMS

import adcompiler as ad
from adcompiler.runtime.dynamic import memory
from adcompiler.targets.device import routines
from adcompiler_rules.cupy import api, twins


def parameters_in_source(path):
    """For a module that cannot be imported without more of CUDA's libraries."""
    module, _, name = path.rpartition(".")
    root = Path(cupy.__file__).parents[1]
    exports = ast.parse((root / module.replace(".", "/") / "__init__.py").read_text())
    imports = [node for node in exports.body if isinstance(node, ast.ImportFrom)]
    home = next(x.module for x in imports if name in [alias.name for alias in x.names])
    body = ast.parse((root / f"{home.replace('.', '/')}.py").read_text()).body
    given = next(x.args for x in body if getattr(x, "name", None) == name)
    named = ["*", *(x.arg for x in given.kwonlyargs)] if given.kwonlyargs else []
    return (*(x.arg for x in given.posonlyargs + given.args), *named)


@pytest.mark.parametrize("path", api.PARAMETERS)
def test_listed_function(path):
    listed = api.PARAMETERS[path]
    if path.startswith("cupyx.scipy.signal"):
        assert parameters_in_source(path) == listed
    elif listed is None:
        assert isinstance(twins.imported(path), cupy.ufunc)
    elif path != "cupy.size":  # It has no signature.
        real = inspect.signature(twins.imported(path)).parameters.values()
        ours = double_library.signature_of(listed).parameters.values()
        assert [(x.name, max(x.kind, 1)) for x in real] == [(x.name, x.kind) for x in ours]


@pytest.mark.parametrize("module", ["cupy", "cupy.linalg", "cupy.fft", "cupyx.scipy.special"])
def test_the_list_leaves_out_nothing_that_has_a_rule(module):
    from adcompiler_rules.registry import lookup

    host = importlib.import_module(api.host_path(module))
    own = vars(importlib.import_module(module))
    shared = [x for x in own if callable(own[x]) and getattr(host, x, own[x]) is not own[x]]
    ruled = [x for x in shared if lookup(getattr(host, x)) and not isinstance(own[x], type)]
    assert [x for x in ruled if f"{module}.{x}" not in api.PARAMETERS] == []


@pytest.mark.parametrize("module", sorted(set(double_library.MODULES) - {"cupyx.scipy.signal"}))
def test_the_double_has_no_name_that_cupy_lacks(module):
    real, double = importlib.import_module(module), double_library.MODULES[module]
    names = [x for x in vars(double) if not x.startswith("_")]
    assert [
        x for x in names if f"{module}.{x}" not in double_library.MODULES and not hasattr(real, x)
    ] == []


def test_shared_names_are_numpys_own():
    assert all(getattr(cupy, name) is getattr(np, name) for name in api.SHARED)


def test_the_doubles_arrays_have_no_member_that_cupys_lack():
    members = set(dir(double_arrays.ndarray)) - {"_host", "_memory", "__weakref__", "__dict__"}
    assert members - set(dir(cupy.ndarray)) == set()
    assert set(vars(double_arrays.ndarray(1).flags)) <= set(dir(unbacked(1).flags))
    for array in double_arrays.ndarray(1), unbacked(1):
        with pytest.raises(KeyError, match="FORTRAN is not defined for cupy.ndarray.flags"):
            array.flags["FORTRAN"]
    assert not {"__index__", "__imatmul__", "__array_namespace__"} & set(dir(cupy.ndarray))


def test_which_ufuncs_take_complex_numbers():
    ufuncs = [path for path, listed in api.PARAMETERS.items() if listed is None]
    found = {x for x in ufuncs if any("D" in t.split("->")[0] for t in twins.imported(x).types)}
    assert found == {f"{home}.{x}" for home, names in double_library.COMPLEX.items() for x in names}


@pytest.mark.skipif(cupy.is_available(), reason="a keyword is told good by the missing driver")
def test_keywords_of_ufuncs():
    for keyword, value in {"dtype": float, "casting": "unsafe", "out": None}.items():
        with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
            cupy.add(1.0, 2.0, **{keyword: value})
    for keyword in "where", "order":
        with pytest.raises(TypeError):
            cupy.add(1.0, 2.0, **{keyword: True})


@pytest.mark.skipif(cupy.is_available(), reason="there is a driver")
def test_the_error_without_a_driver():
    with pytest.raises(RuntimeError, match="CUDA driver"):
        ad.grad(np.sin, target="cupy")(1.0)


def unbacked(shape, dtype=float):
    """A real CuPy array at an address that is never read. Views of it need no device."""
    whole = cupy.cuda.UnownedMemory(2**20, 2**16, None, 0)
    return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(whole, 512))


def test_the_ledger_finds_the_owners_of_real_arrays():
    array, level = unbacked((4, 6)), object()
    variable = memory.as_variable(array[1:, ::-2], level)
    assert (variable.data.ptr, variable.strides) == (array[1:, ::-2].data.ptr, (48, -16))
    assert cupy.may_share_memory(variable, array) and memory.may_overlap(variable, array)
    windows = cupy.lib.stride_tricks.as_strided(variable[0], (2, 2), (-16, -16))
    assert memory.overlaps_itself(windows) and not memory.overlaps_itself(variable)
    for view in variable.T, variable[1, 2], windows:
        assert memory.owner_of(view, [level]) is variable.data.mem
        assert memory.owner_of(view, []) is array.data.mem
    assert memory.is_read_only(memory.as_read_only(variable)[0])


def test_shadows_mirror_real_arrays(monkeypatch):
    variable = memory.as_variable(unbacked((4, 6))[1:, ::-2], level := object())
    monkeypatch.setattr(cupy, "zeros", unbacked)
    shadow = memory.Shadow(memory.owner_of(variable, [level]), variable)
    low, high = cupy.byte_bounds(shadow.view(variable))
    assert (low, high) == cupy.byte_bounds(shadow.buffer)


def test_real_arrays_and_functions_are_typed():
    import cupyx.scipy.special

    def f(x, z):
        xp = cupy.get_array_module(x)
        cupy.add.at(y := xp.zeros(3), cupy.arange(3), x[0])
        return cupyx.scipy.special.logsumexp(cupy.matmul(x, y)) + cupy.abs(z).sum()

    source = ad.grad(f).source(unbacked((2, 3)), unbacked(4, complex))
    assert "def f_grad(" in source and "cp.add.at" not in source.partition("def f_grad(")[2]


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_matrix", "coo_matrix", "csr_array"])
def test_products_with_real_sparse_matrices_are_typed(kind):
    import cupyx.scipy.sparse

    matrix = object.__new__(getattr(cupyx.scipy.sparse, kind))  # Its constructor needs a device.
    sizes = dict(row=5, col=5) if matrix.format == "coo" else dict(indices=5, indptr=4)
    vars(matrix).update({name: unbacked(size, np.int32) for name, size in sizes.items()})
    matrix.data, matrix._shape = unbacked(5), (3, 3)
    derivative = ad.grad(lambda x: (x @ matrix) @ matrix.dot(x) + (matrix @ x).sum())
    assert derivative.explain(unbacked(3)).dynamic == []
    assert "cp.add.at" in derivative.source(unbacked(3))


# Kernels


def cubin(kernel, dtype=np.float64, rank=1):
    """Compile it for arrays of one rank, with ``dtype`` for a placeholder."""
    index = cupy.dtype("i4")

    def info(kind, dtype):
        return _kernel._ArgInfo(kind, object, dtype, rank, rank == 1, 1)

    own = [*kernel.in_params, *kernel.out_params]
    is_count = [x.dtype == np.int64 and kernel.name == "repair_product" for x in own]
    args = tuple(
        info(3 if scalar else 1, cupy.dtype(dtype if x.dtype is None else x.dtype))
        for x, scalar in zip(own, is_count, strict=True)
    )
    types = _kernel._TypeMap((("T", cupy.dtype(dtype)), ("IndexT", index)))
    if isinstance(kernel, cupy.ElementwiseKernel):
        source = _kernel._get_elementwise_kernel_code(
            (*args, info(2, None)),
            types,
            kernel.params,
            kernel.operation,
            kernel.name,
            kernel.preamble,
        )
    else:
        source = _reduction._ReductionKernel_get_cached_function_code(
            *(kernel.nin, kernel.nout, kernel._params),
            (*args, info(2, None), info(2, None), info(3, index)),
            *(types, kernel.name, 512, kernel.reduce_type, kernel.identity, kernel.map_expr),
            *(kernel.reduce_expr, kernel.post_map_expr, kernel.preamble, ()),
        )
    headers = "".join(f"#include <{header}>\n" for header in core._cupy_header_list)
    program = nvrtc.createProgram(headers + source, "kernel.cu", (), ())
    flags = "-arch=sm_90", "-ftz=true", "--device-as-default-execution-space"
    try:
        nvrtc.compileProgram(program, core.assemble_cupy_compiler_options(flags))
    except nvrtc.NVRTCError:
        pytest.fail(f"{nvrtc.getProgramLog(program)}\n{source}")
    return nvrtc.getCUBIN(program)


_compiled = set()


def compile_all(source):
    """The module's kernels, each text once. Gives how many it has."""
    namespace = {}
    exec(source, namespace)
    kinds = cupy.ElementwiseKernel, cupy.ReductionKernel
    kernels = [x for x in namespace.values() if isinstance(x, kinds)]
    for kernel in kernels:
        texts = [
            getattr(kernel, x, "") for x in ("operation", "map_expr", "reduce_expr", "preamble")
        ]
        if (key := (*texts, kernel.in_params, kernel.out_params)) not in _compiled:
            assert cubin(kernel)
            _compiled.add(key)
    return len(kernels)


@pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)
def test_the_kernels_of_a_workload_compile(f):
    assert compile_all(ad.value_and_grad(f, target="cupy").source(*workloads.inputs(f.__name__)))


@pytest.mark.parametrize("dtype", formulas.DTYPES)
def test_every_formula_compiles(dtype, tmp_path):
    f = formulas.program([*formulas.maps(dtype), *formulas.reductions(dtype)], tmp_path)
    a, b = formulas.operands(dtype)
    derivative = ad.grad(lambda s: f(s, a, b), has_aux=True, target="cupy")
    assert compile_all(derivative.source(1.0)) > 4


@pytest.mark.parametrize(
    "f", [differences.computes_in_single_precision, differences.multiplies_through_zeros]
)
def test_kernels_that_mix_types_compile(f):
    assert compile_all(ad.grad(f, target="cupy").source(differences.inputs()))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, np.complex128])
def test_the_repair_of_a_product_compiles(dtype):
    assert cubin(
        cupy.ElementwiseKernel(*routines.repair_product.texts, "repair_product"), dtype, rank=3
    )
