"""Statistics, groups, windows, callbacks and reshaping in pandas, on active values."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from container_checks import check, compiled, split

import adcompiler as ad

_rng = np.random.default_rng(0)
DAYS = pd.to_datetime("2020-01-27") + pd.to_timedelta(
    [0, 1, 2, 4, 5, 6, 7, 15, 16, 17, 19, 20], "D"
)
DATA = pd.DataFrame(
    {"tag": [*"yxyxxzyxyyxx"], "dose": [0.5, 2.5] * 6, "n": np.arange(12) % 3, "day": DAYS},
    index=np.arange(12) * 10,
)
GAPS = np.where(np.isin(np.arange(12), [3, 8]), np.nan, 1.0)
OTHER = pd.DataFrame({"tag": ["x", "y", "w"], "k": [1.0, 2.0, 3.0]})
W = _rng.uniform(0.5, 2.0, 12)

TEMPLATE = """
def f(w):
    t = data.assign(u=w * gaps, v=np.sin(3 * w))
    s, m, d = t.u, t[["u", "v", "dose"]], t.set_index("day")[["u", "v"]]
    return weighted(np.nan_to_num(np.asarray({}, float)))
"""
# The first of every third line is quick enough for every run.
EXPRESSIONS = """
s.std(); m.var(ddof=0); m.sem(axis=1); s.prod(); m.max(axis=1); s.min(); m.median(); np.std(s)
m.quantile([0.2, 0.7]); s.skew(); m.kurt(); s.quantile(0.3, interpolation="nearest")
m.max(axis=None)
m.cumsum(); s.cumprod(); m.cummax(axis=1); s.cummin(skipna=False); np.cumsum(s)
m.diff(2); s.shift(-1, fill_value=w[0]); t.v.pct_change(); m.diff(axis=1); s.interpolate()
m.corr(); m.cov(); s.corr(t.v); s.cov(t.v[::-1]); d.interpolate("time"); s.clip(w[1] + 0.01, 1.5)
t.groupby("tag").u.std(); t.groupby("dose")[["u", "v"]].mean(); s.groupby(t.n).prod()
t.groupby(["n", "tag"], sort=False, as_index=False).v.sum().v; t.groupby("n").max(numeric_only=True)
t.groupby("tag").u.transform("mean"); m.groupby(t.tag).transform("median"); s.groupby(t.n).first()
t.groupby("tag").u.cumsum(); m.groupby(t.tag).diff(); t.groupby("n").v.shift()
s.groupby(t.n).nth(1)
t.groupby("n").agg(a=("u", "sum"), b=("v", lambda x: x.max() - x.min()), c=("dose", "size"))
m.groupby(t.n).agg(["mean", "var"]); s.groupby(t.n).agg(["min", np.mean])
s.groupby(t.n).agg(np.std)
t.groupby("n", as_index=False).agg({"v": ["sum", "last"], "u": "mean"})
s.groupby(t.n).quantile([0.3, 0.6])
s.groupby(pd.Categorical(t.tag, [*"xwyz"]), observed=False).sum()
s.groupby(t.n.where(t.n > 0)).cumprod()
d.resample("W").mean(); d[::-1].u.resample("3D", closed="right").sum(); d.v.resample("D").ffill()
t.resample("MS", on="day").u.std(); t[::-1].groupby(pd.Grouper(key="day", freq="W")).v.cumsum()
t.set_index("day").groupby("tag").v.resample("W").mean(); d.resample("W").transform("sum")
s.rolling(3, min_periods=1).mean(); m.rolling(4, center=True).std(); d.rolling("5D").sum()
s.rolling(9, min_periods=2).std(); s.expanding().var(); s.expanding().median(); m.expanding().max()
t.groupby("tag").v.rolling(2).mean(); s.rolling(5, min_periods=4).skew(); s.expanding().mean()
t.rolling("3D", on="day").v.max(); t.v.rolling(3, step=2).agg(["sum", "min"]); s.expanding().sum()
s.ewm(alpha=w[0] / 3).mean(); m.ewm(span=3, adjust=False, ignore_na=True).var(); t.n.ewm(w[0]).std()
t.groupby("tag").v.ewm(halflife=2).mean(); s.ewm(alpha=0.3, adjust=False).mean()
t.apply(lambda r: r.v * r.n if r.tag == "x" else 0, axis=1); m.apply(lambda c: c / c.sum())
s.apply(lambda x, k: x**k, args=(w[0],)); data.dose.map(lambda x: x * w[1]); s.apply(np.exp)
data.tag.map({"x": w[0], "y": w[1]}); m.agg(["sum", "std"]); m.map(np.sin); m.apply("mean", axis=1)
t.groupby("tag")[["u", "v"]].apply(lambda g: (g.u * g.v).sum() * len(g.name)); s.pipe(np.square)
data.groupby("tag").dose.apply(lambda g: g * w[: len(g)]); t.v.rolling(3).apply(np.prod, raw=True)
m.groupby(t.n).transform(lambda g: g - g.mean()); s.groupby(t.tag).filter(lambda g: g.sum() > 3)
[g.v.sum() for _, g in t.groupby("tag")]; [r.v * r.n for r in t.itertuples()]; t.iloc[2].v
[r["v"] for _, r in t.iterrows()]; t.assign(c=lambda x: x.v**2, e=lambda x: x.c * x.n).e
t.merge(other.assign(k=w[:3]), on="tag", how="outer")[["v", "k"]]; m.join(s.rename("j") ** 2)
pd.merge(t, t, on="dose").v_y; t.sort_values(["n", "v"]).u; s.nlargest(3); t.query("v > 0").u
t.pivot_table("v", "tag", "n"); t.pivot(index="day", columns="tag", values="v"); m.melt().value
m.describe(); s.describe([0.1, 1 / 3]); s.round(1) * t.v; s.rolling(4, 3).corr(1e3 * t.v)
t.v.expanding().cov(s); s.ewm(2).cov(t.v); t.v.rolling(3).sem()
t.v.ewm(span=4).corr(t.dose)[2:]
m.stack().dropna(); s.where(lambda x: x > 1, t.v); s.ffill(); [*s.to_dict().values()]
np.sin(w[0] * d.index.day_of_year) * d.v; (d.index.day / w[1]).to_numpy(); w + s.index**2
t.v.rolling(3, win_type="triang").sum(); t.v.rolling(4, 2, True, "gaussian").mean(std=2)
s.sample(5, random_state=1); m.sample(frac=0.5, random_state=2, ignore_index=True)
t.replace({"dose": {0.5: 7.0}})[["dose", "v"]]; s.replace(np.nan, 2.0); pd.to_numeric(s)
t.v.groupby(pd.cut(t.v, [-1, 0, 1]), observed=False).sum(); t.v.autocorr()
t.v.groupby(pd.qcut(t.v, 3, labels=False)).mean(); s.case_when([(t.n > 1, t.v)]); t.v.unique()
t.v.groupby(t.n).describe(); d.v.resample("W").ohlc(); m.groupby(t.n).cov()
t.v.groupby(t.n).nlargest(2); d.v.resample("2D").interpolate(); t.v.groupby(t.n).corr(s)
pd.crosstab(t.tag, t.n, t.v, aggfunc="sum")
"""
QUICK = [line.split(";")[0] for line in EXPRESSIONS.strip().splitlines()[::3]]
CASES = [pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in split(EXPRESSIONS)]


def function_of(expression, folder):
    names = dict(np=np, pd=pd, data=DATA, gaps=GAPS, other=OTHER)
    return compiled(TEMPLATE.format(expression), names, folder)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("expression", CASES)
def test_expression(expression, tmp_path):
    check(function_of(expression, tmp_path), W, step=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "expression", ["s.expanding().std()", "s.groupby(t.n).var()", "s.apply(lambda x: x**3)"]
)
def test_second_derivatives(expression, tmp_path):
    check(function_of(expression, tmp_path), W, order=2)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_table_can_be_changed_in_place():
    def f(w):
        table = DATA.assign(u=w * GAPS)
        groups = table.groupby("tag")
        table["v"] = w**2
        spread = groups.v.var().sum()
        table.sort_values("v", inplace=True)
        table.fillna({"u": w[0]}, inplace=True)
        return spread + table.pop("v").iloc[2] + table.u.cumsum().sum()

    check(f, W)


def test_changing_a_key_after_grouping_is_refused():
    def f(w):
        table = DATA.assign(u=w)
        groups = table.groupby("n")
        table["n"] = 0
        return groups.u.max().sum()

    with pytest.raises(ad.CompileError, match="changing 'n' after grouping"):
        ad.grad(f)(W)


def test_a_constant_that_looks_like_a_code_keeps_its_value():
    odd = pd.Series([-(2**22 + 0.5), 1.0])
    check(lambda w: odd.apply(lambda x: x if x < 0 else x * w[0]).sum() * 1e-6 * w[1], W)


def test_a_rolling_mean_keeps_small_terms_that_follow_large_ones():
    t = np.arange(200.0)
    slope = ad.grad(lambda k: np.log(pd.Series(np.exp(-k * t)).rolling(20).mean()).sum())(0.5)
    weights = np.exp(-0.5 * t[:20])
    assert slope == pytest.approx(-np.sum(t[:181] + weights @ t[:20] / weights.sum()), rel=1e-9)


@pytest.mark.parametrize("statistic", ["std", "median"])
def test_memory_does_not_grow_with_the_window(statistic):
    def peak(window):
        tracemalloc.start()
        gradient(x, window)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    x = _rng.normal(size=4000)
    gradient = ad.grad(lambda x, window: pd.Series(x).rolling(window).agg(statistic).sum())
    gradient(x, 100)
    assert peak(1000) < 2 * peak(100)
