"""Active values in pandas objects."""

import numpy as np
import pandas as pd
import pytest
from container_checks import check, compiled, split, weighted
from scipy import special, stats

import adcompiler as ad

TABLE = pd.DataFrame(
    {"a": [0.5, 1.5, np.nan, 2.0], "b": [1.0, -2.0, 0.5, 3.0], "n": [1, 2, 3, 4], "tag": [*"xyxy"]},
    index=[10, 20, 30, 40],
)
NAMES = dict(np=np, pd=pd, special=special, stats=stats, table=TABLE, frame=TABLE[["a", "b", "n"]])
NAMES |= dict(a=TABLE.a, b=TABLE.b, other=pd.Series([2.0, 0.5, 4.0], [40, 50, 10]))
P, W = np.array([0.7, -0.4, 1.0]), np.array([0.3, 2.0, 1.1, 0.9])

EXPRESSIONS = """
(p[0] * a + b).sum(); ((a - p[1]) ** 2).mean(); (a / w).sum(); (w - a).mean(); (p[0] ** b).sum()
np.exp(-p[0] * table.a).sum(); np.maximum(p[0] * b, a).sum(); special.expit(w * a).mean()
abs(-(b * p[0])).sum(); np.sum(p[0] * a); np.mean(w * a); (b * w).sum(skipna=False); sum(b * w)
(p[0] * a + other).sum(); (other * p[0] - w * b).dropna(); np.hypot(other * p[0], b).sum()
(p[0] * a).add(other, fill_value=p[1]).sum(); (frame * p).sum(); (frame * p[0]).mean(axis=1)
frame.mul(w, axis=0).sum().sum(); frame.rsub(b * p[0], axis="index").mean(); np.mean(frame * p)
(frame * pd.Series(p, ["n", "c", "a"])).sum(); (frame @ p).mean(); (w @ frame).sum(); (b * w) @ b
frame.dot(pd.Series(p, ["n", "a", "b"])).sum(); np.dot(frame[["b", "n"]], p[:2]); (b * w) @ w
(frame * p)["b"]; (frame * p).n.values; (frame * p).to_numpy()[[0, 3]]; np.asarray(b * w)
(b * w).iloc[2]; (b * w)[40]; (b * w)[b > 0]; (frame * p).loc[[40, 10], ["b", "a"]]
(frame * p).T.iloc[1]; (b * w).tolist(); (a * w).fillna(p[0]); np.where(b > 0, b * w, p[0])
np.column_stack([b * w, b]); np.nansum(a * w); stats.norm.logpdf(b, p[0], w); w[table.n - 1]
pd.DataFrame({"u": w, "v": p[0], "t": table.tag}).sum(numeric_only=True); pd.Series([p[0], 1, 2])
pd.concat([b * w, other]); table.assign(c=b * w).c; np.linalg.norm(b * w)
(b * w).astype("float32").isna().sum() * p[0]; pd.Series({"u": p[0], "v": p[2]})["v"]
"""
REFUSED = """
(table.index * p[0]).to_series()
(b * w).astype("Float64"); b.astype("Float64") * p[0]; pd.Series(1.0, index=w)
pd.Index(w); table.assign(c=w).set_index("c"); np.add.reduce(b * w); (b * w).array
(b * w).astype(object).sum(); (b * w).astype("float16"); table.assign(c=w).groupby("c").b.sum()
b.groupby(w).sum(); (b * w).rolling(2, win_type="triang").var(); (b * w).quantile(p[0])
table.assign(c=w).merge(table.assign(c=w), on="c").b_x; (b * 0 + p[0]).drop_duplicates()
table.tag.astype("category").map(lambda t: p[0] * ord(t)); (b * w).groupby(table.tag).obj
b.groupby(table.tag).transform("shift", fill_value=p[0]); (b * w).equals(b)
"""


def function_of(expression, folder):
    return compiled(f"def f(p, w):\n    return weighted({expression})\n", NAMES, folder)


@pytest.mark.parametrize("expression", split(EXPRESSIONS))
def test_expression(expression, tmp_path):
    check(function_of(expression, tmp_path), P, W)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("expression", split(REFUSED))
def test_any_other_operation_is_refused_with_the_conversion(expression, tmp_path):
    with pytest.raises(ad.CompileError, match=r"(?s)expression.py:2.*to_numpy"):
        ad.grad(function_of(expression, tmp_path), (0, 1))(P, W)


def test_missing_values_leave_no_nan_in_any_derivative():
    check(lambda p: (np.tanh(p[0] * TABLE.a + p[1]) - TABLE.b).pow(2).mean(), P, order=2)


def test_columns_can_be_assigned_and_updated():
    def f(p, w):
        table = TABLE.copy()
        table["c"] = p[0] * table["b"]
        table["c"] += w
        table.loc[table.tag == "x", "c"] = p[1] ** 2
        table.loc[20, "c"] = 5.0
        table["b"] = w
        table.b = table.b * table.c
        table.at[30, "a"] = p[2]
        return (table["a"] * table["b"]).sum() + table["n"].cumsum().iloc[-1]

    check(f, P, W)


def test_a_copy_keeps_its_derivatives_when_the_original_is_overwritten():
    def f(w):
        series = TABLE.b * w
        view = series[:]
        series.iloc[1] = 3.0
        return weighted(view) + (series**2).sum()

    check(f, W)


def test_an_array_can_be_updated_with_a_series():
    def f(w):
        total = w**2
        total += TABLE.b * w
        array = w**3
        array[:2] = total.iloc[2:]
        return weighted(array) + total[10]

    check(f, W)


def test_rows_and_groups_of_a_constant_table():
    def f(p):
        table, total = TABLE.copy(), 0.0
        for _, group in table.groupby("tag"):
            total += np.sum(stats.t.logpdf(group.b, 4, p[0], p[2]))
        for label, row in table.iterrows():
            table.loc[label, "c"] = p[1] * row["b"]
        return total + (table["c"] ** 2).sum()

    check(f, P)


def test_rows_that_became_active_before_the_first_step_are_refused():
    def f(w):
        table = TABLE[["b"]].copy()
        rows = table.iterrows()
        table["c"] = w
        return sum(row["c"] for _, row in rows)

    with pytest.raises(ad.CompileError, match="to_numpy"):
        ad.grad(f)(W)


def test_a_query_sees_the_variables_of_its_caller():
    def f(p, name):
        limit, slope = 0.7, p[0]  # noqa: F841
        return (TABLE.query("b > @limit").b * p[1]).sum() + TABLE.eval(f"b * @{name}").sum()

    check(lambda p: f(p, "limit"), P)
    with pytest.raises(ad.CompileError, match="to_numpy"):
        ad.grad(f)(P, "slope")


def test_a_series_can_be_printed(capsys):
    def f(w):
        print(TABLE.b * w, repr(TABLE.a * w))
        return w[0]

    ad.grad(f)(W)
    assert capsys.readouterr().out == f"{TABLE.b * W} {TABLE.a * W}\n"


def test_a_result_is_pandas_own():
    _, result = ad.grad(lambda p: ((s := p * TABLE.a).sum(), s), has_aux=True)(2.0)
    pd.testing.assert_series_equal(result, 2.0 * TABLE.a)
