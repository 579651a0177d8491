"""Fit a Poisson regression to data that stays in shards on the workers of a Dask cluster.

A derivative pickles, with the source of its function. Each worker compiles it once, and the data
never travels. This starts two local workers; `Client(address)` would use a real cluster.
"""

import numpy as np
from dask.distributed import Client, LocalCluster
from scipy import optimize

import adcompiler as ad

TRUTH, SHARDS, ROWS = np.array([0.5, -0.3, 0.2, 0.0]), 4, 20_000


def load_shard(number):
    """Stands for reading one file of many."""
    rng = np.random.default_rng(number)
    x = rng.normal(size=(ROWS, len(TRUTH)))
    return x, rng.poisson(np.exp(x @ TRUTH))


def shard_loss(weights, shard):
    x, counts = shard
    log_rates = x @ weights
    return np.sum(np.exp(log_rates) - counts * log_rates) / (SHARDS * ROWS)


def main():
    derivative = ad.value_and_grad(shard_loss)
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        shards = client.map(load_shard, range(SHARDS))

        def total(weights):
            futures = [client.submit(derivative, weights.copy(), shard) for shard in shards]
            values, gradients = zip(*client.gather(futures), strict=True)
            return sum(values), sum(gradients)

        _, first_gradient = total(np.ones(len(TRUTH)))
        fit = optimize.minimize(total, np.zeros(len(TRUTH)), jac=True)

    print(f"Fitted {fit.x.round(3)} with {fit.nfev} gradients. The true weights are {TRUTH}.")
    np.testing.assert_allclose(fit.x, TRUTH, atol=0.01)

    x, counts = map(np.concatenate, zip(*map(load_shard, range(SHARDS)), strict=True))
    formula = x.T @ (np.exp(x.sum(axis=1)) - counts) / len(x)
    np.testing.assert_allclose(first_gradient, formula)
    print("The sum over shards equals the textbook gradient on all the data.")


if __name__ == "__main__":
    main()
