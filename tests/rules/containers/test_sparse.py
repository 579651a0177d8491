"""Sparse matrices that hold active values, or act on them."""

import copy
import tracemalloc

import numpy as np
import pytest
from container_checks import check, compiled, is_typed, split, weighted
from scipy import sparse
from scipy.sparse import linalg

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

# Unsorted, with a duplicate, two entries that cancel, and one that is zero.
ROWS = np.array([2, 0, 1, 1, 3, 0, 2, 2, 3, 0, 3])
COLUMNS = np.array([2, 0, 1, 1, 3, 2, 0, 0, 1, 3, 2])
VALUES = np.array([3.0, 4.0, 2.0, 1.5, 5.0, -0.7, 0.4, -0.4, 0.0, 0.9, 0.6])
X = np.array([0.5, 0.0, -1.2, 0.8])
C = sparse.csr_array(np.array([[1, 0, 2, 0], [0, 0, -1, 0], [0.5, 0, 0, 3], [0, 1, 0, 1]]))
NAMES = dict(np=np, sparse=sparse, linalg=linalg, copy=copy, C=C, ROWS=ROWS, COLUMNS=COLUMNS)

# Each is an expression in the matrix A, the vector x and the values v of A's entries.
EXPRESSIONS = """
A; A.T; A.tocsc(); A.todia(); A.tolil(); A.todok(); A.tobsr((2, 2)); A.copy(); A.todense()
A + A.T; A - C; C - A; -A; A + np.outer(x, x); np.outer(x, x) - A; sum([A, A]); A.T.tocsr().T
x[0] * A; A * x[1]; A / x[2]; A * A; A * x; A.multiply(C); C.multiply(x); A.multiply(x[:, None])
A @ x; x @ A; A.dot(x); C @ x; A @ np.outer(x, x); np.outer(x, x) @ A; A @ A.T; C @ A @ C
A @ list(x); A.power(2); A**2; A.tocsr().tanh(); A.maximum(C * 9 + C.T * 7) @ C[[0]].T
copy.deepcopy(A)
A.sum(); A.sum(axis=0); A.sum(1); A.mean(axis=-1); np.sum(A); A.trace(); A.diagonal(-2)
A.tocsr()[1:, ::2]; A.tocsr()[[3, 1, 3]][:, [1, 0]]; A.tocsc()[3, 1]; A.tocsr()[0, 2]
A.tocsr()[ROWS, COLUMNS]; A.tolil()[np.ix_([3, 2], [0, 1])]; A.tocsr()[3] @ x; A.reshape(2, 8)
sparse.tril(A, -1); sparse.kron(A, C); sparse.kronsum(C, A); sparse.vstack([A, C]); (A * 1j).conj()
sparse.bmat([[A, None], [C, A.T]], format="csc"); sparse.block_diag([A, np.outer(x, x)])
linalg.spsolve(A, x); linalg.spsolve(A.tocsc(), A.T.tocsc() + C); linalg.spsolve(A + 1j * C, x)
linalg.splu(A.tocsc()).solve(np.outer(x, x), "T"); linalg.factorized(A.tocsc())(x)
linalg.spsolve_triangular(sparse.tril(A).tocsr(), x); linalg.inv(A.tocsc())
linalg.spsolve_triangular(sparse.triu(A, format="csr"), x, False, unit_diagonal=True)
linalg.splu((A + 1j * C).tocsc()).solve(x * 1j, "H")
linalg.splu((A + 1j * C).tocsc()).solve(x, "T")
linalg.cg(A @ A.T, x, rtol=1e-14)[0]; linalg.gmres(A, x, rtol=1e-14)[0]
linalg.cg(sparse.diags(2 + x[1] * np.arange(4)), np.ones(4), rtol=1e-14)[0]
(B := A @ A, linalg.spsolve(B.tocsr(), x), B.tocsr().power(2))[2]; A.tocsr()[A.tocsr() > 1]
"""
BUILDERS = """
sparse.diags(x).tocsr(); sparse.diags([x[1:], 2 * x, x[:2]], [-1, 0, 2], format="csc")
sparse.diags([-1, x[1], x[0]], [-1, 0, 1], shape=(4, 5)) @ np.arange(5)
x[1] * sparse.eye(3) + C[:3, :3]
sparse.spdiags(np.array([x, x**2]), [1, -1], 4, 4).T; sparse.dia_array((x, 1), shape=(4, 4))
sparse.csr_array(np.outer(x, x)) @ C; sparse.coo_matrix([[x[0], 0], [x[1], 2]])
sparse.lil_array(np.diag(x))
sparse.csr_array((x, [0, 2, 1, 0], [0, 2, 4]))
sparse.csc_array((list(x), [0, 2, 1, 0], [0, 2, 4]), copy=True)
sparse.csr_array((v, (ROWS, COLUMNS))).data; sparse.coo_array((v, (ROWS, COLUMNS))).data
sparse.find(sparse.diags(x + 2) + C)[2]; linalg.spsolve(C + sparse.eye(4), x)
linalg.norm(sparse.diags(x + 2))
"""


def function_of(expression, kind, folder):
    source = f"""def f(v, x):
    A = sparse.{kind}(sparse.coo_array((v, (ROWS, COLUMNS)), shape=(4, 4)))
    result = {expression}
    return weighted(result.toarray() if sparse.issparse(result) else result)
"""
    return compiled(source, NAMES, folder)


@pytest.mark.parametrize("expression", split(EXPRESSIONS + BUILDERS))
def test_expression(expression, tmp_path):
    check(function_of(expression, "csr_array", tmp_path), VALUES, X)


FORMATS = ["coo_matrix", "csc_matrix", "dia_array", "lil_matrix", "dok_array"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "kind"),
    [(x, FORMATS[(k + shift) % 5]) for k, x in enumerate(split(EXPRESSIONS)) for shift in (2, 3)],
)
def test_expression_in_other_formats(expression, kind, tmp_path):
    f = function_of(expression, kind, tmp_path)
    try:
        f(VALUES, X)
    except (AttributeError, TypeError) as error:  # This format lacks the operation.
        with pytest.raises(type(error)):
            ad.grad(f)(VALUES, X)
    else:
        check(f, VALUES, X)


def test_second_derivatives_of_a_solve(tmp_path):
    f = function_of("linalg.spsolve((A + C).tocsc(), A @ x)", "csr_array", tmp_path)
    check(f, VALUES, X, order=2)


@pytest.mark.parametrize("kind", [sparse.lil_matrix, sparse.dok_array, sparse.csr_array])
def test_assembly_by_assignment(kind):
    def f(x):
        K = kind((5, 5))
        for e in range(4):
            K[e, e] += x[e] + 3
            K[e, e + 1] = x[e]
            pair = np.ix_([e + 1, e], [e + 1, e])
            K[pair] += x[e] * np.array([[1.0, -1.0], [0.5, 1.0]])
        K[0, :] = 0
        K[0, 0] = 1.0
        K[2:4, 4] = x[:2].reshape(2, 1)
        K.setdiag(x[:2], -3)
        return weighted(linalg.spsolve(K.tocsr(), np.arange(1.0, 6.0)))

    check(f, X)


def test_changes_in_place_are_seen_through_views():
    def f(v, s):
        A = sparse.csr_array((v, (ROWS, COLUMNS)))
        B = A.T
        A *= s
        A.data[0] = s**2
        A[1, 1] = s**3
        before = weighted(B.toarray())
        A.eliminate_zeros()
        return before + weighted((A @ A).toarray())

    check(f, VALUES, 1.3)


def test_a_solve_sorts_its_matrix_in_place_as_scipy_does():
    def f(x):
        A = sparse.csr_array((x + 3, [1, 0, 1, 0], [0, 2, 4]))
        return weighted(linalg.spsolve(A, x[:2])) + weighted(A.data)

    check(f, X)


def test_storage_is_scipys_although_zeros_keep_their_derivatives():
    def f(x):
        A = sparse.diags(x).tocsr()
        return A.sum(), A.nnz

    gradient, count = ad.grad(f, has_aux=True)(X)
    assert count == 3
    np.testing.assert_array_equal(gradient, np.ones(4))


@pytest.mark.parametrize(
    "expression",
    [
        "(A + A).data.sum()",
        "np.exp((A + A).data)",
        "(A + A).data * 2",
        "(A + A).data[1:]",
        "np.asarray((A + A).data)",
        "sparse.find(A)[2]",
        "A.max()",
        "linalg.cg(A, x, maxiter=1)[0]",
        "linalg.splu(A.tocsc()).U",
        "linalg.spilu(A.tocsc()).solve(x)",
        "A + x[1]",
    ],
)
def test_what_would_lose_a_derivative_is_refused(expression, tmp_path):
    with pytest.raises(ad.CompileError, match="expression.py:3"):
        ad.grad(function_of(expression, "csr_array", tmp_path), (0, 1))(VALUES, X)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia"])
def test_products_with_a_constant_matrix_are_typed(layout):
    matrix = sparse.csr_matrix(C[:3]).asformat(layout)

    def f(x):
        for _ in range(3):
            x = np.tanh(matrix.dot(x) @ matrix)
        return weighted(matrix * x) + weighted(matrix @ np.outer(x, x))

    assert is_typed(f, X)
    check(f, X, order=2 if layout == "csr" else 1)


def test_time_steps_with_a_constant_factorization_are_typed():
    factors = linalg.splu(sparse.csc_array(C + 3 * sparse.eye(4)))

    def f(x):
        for _ in range(3):
            x = factors.solve(np.sin(C.T @ x))
        return weighted(x)

    assert is_typed(f, X)
    check(f, X, order=2)


def test_a_solve_factorizes_once(monkeypatch):
    calls, splu = [], linalg.splu
    monkeypatch.setattr(linalg, "splu", lambda *args: calls.append(1) or splu(*args))
    ad.grad(lambda x: np.sum(linalg.spsolve(sparse.diags(x + 2, format="csc"), x)))(X)
    assert len(calls) == 1


def test_a_singular_matrix_gives_no_finite_gradient():
    with pytest.warns(linalg.MatrixRankWarning):
        gradient = ad.grad(lambda x: linalg.spsolve(sparse.diags(x, format="csc"), X)[0])(X)
    assert np.isnan(gradient).all()


def test_memory_is_proportional_to_the_number_of_entries():
    def f(k):
        K = sparse.diags([-k[1:], 3 * k, -k[1:]], [-1, 0, 1], format="csr")
        K = (K @ K.T + sparse.eye(len(k)))[1:][:, 1:]
        return np.sum(linalg.spsolve(K, k[1:]))

    gradient = ad.grad(f)
    gradient(np.ones(5))
    tracemalloc.start()
    gradient(np.ones(20_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 20_000  # The dense matrix would take 160,000 bytes a row.


def test_a_sparse_argument_is_not_differentiated():
    with pytest.raises(TypeError, match="csr_array"):
        ad.grad(lambda A: A.sum())(C)
