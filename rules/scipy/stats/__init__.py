"""``scipy.stats``."""

from scipy import stats

from adcompiler_rules.registry import compiled_through
from adcompiler_rules.scipy.stats import multivariate, summaries, univariate  # noqa: F401
from adcompiler_rules.scipy.stats.family import FAMILIES

# Listings name each distribution by its density.
compiled_through(stats.pearsonr, stats.linregress)
compiled_through(
    *(
        x.logpmf if hasattr(x, "logpmf") else x.logpdf
        for x in vars(stats).values()
        if type(x) in FAMILIES
    )
)
