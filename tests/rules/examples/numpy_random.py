"""Draws with a differentiated location or scale, from both kinds of generator."""

_DRAWS = """
normal(s, t); normal(x, y); normal(y, s, (2, 3)); normal(scale=s, size=n); lognormal(s, t)
lognormal(x, y); uniform(t, s); uniform(-x, y); exponential(s); exponential(y, (n, 3))
gamma(2.5, s); gamma(2.5, y); rayleigh(y); gumbel(x, y); laplace(s, y); logistic(y, t, 3)
pareto(3 + y); multivariate_normal(u, M @ M.T); multivariate_normal(u, M @ M.T, n); choice(v, 3)
choice(v); permutation(A)
"""
_CALLS = [call.split("(", 1) for line in _DRAWS.strip().splitlines() for call in line.split("; ")]
_MAKERS = {"Generator": "np.random.default_rng(1)", "RandomState": "np.random.RandomState(1)"}


def shuffled(shuffle, rng, values):
    values = values.copy()
    shuffle(rng, values)
    return values


def _examples():
    for kind, rng in _MAKERS.items():
        yield from (f"np.random.{kind}.{name}({rng}, {rest}" for name, rest in _CALLS)
        yield f"shuffled(np.random.{kind}.shuffle, {rng}, A)"


NAMESPACE = {"shuffled": shuffled}
EXAMPLES = "\n".join(_examples())
EXCEPTIONS = {"slow": "RandomState", "never_complex": "", "odd_when_empty": "multivariate"}
