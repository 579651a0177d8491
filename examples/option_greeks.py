"""The Greeks of a Monte Carlo pricer, all from one pass over its paths.

The pricer draws its own random numbers and takes the market as a dataclass, so the gradient is a
`Market` of sensitivities. Black and Scholes's formulas check those of a European call. The same
code then serves an Asian call, which has no formula.
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import stats

import adcompiler as ad

STRIKE, PATHS, DATES = 105.0, 200_000, 12


@dataclass
class Market:
    spot: float
    volatility: float
    rate: float
    maturity: float


def european(prices):
    return np.maximum(prices[-1] - STRIKE, 0.0)


def asian(prices):
    return np.maximum(prices[1:].mean(axis=0) - STRIKE, 0.0)


def price(market, payoff, rng):
    dt = market.maturity / DATES
    drift = (market.rate - 0.5 * market.volatility**2) * dt
    prices = np.empty((DATES + 1, PATHS))
    prices[0] = market.spot
    for t in range(DATES):
        prices[t + 1] = prices[t] * np.exp(rng.normal(drift, market.volatility * dt**0.5, PATHS))
    return np.exp(-market.rate * market.maturity) * payoff(prices).mean()


def black_scholes(spot, volatility, rate, maturity):
    """The price of the European call, and its derivatives in the four arguments."""
    spread = volatility * np.sqrt(maturity)
    d1 = (np.log(spot / STRIKE) + rate * maturity) / spread + spread / 2
    delta, vega = stats.norm.cdf(d1), spot * stats.norm.pdf(d1) * np.sqrt(maturity)
    borrowed = STRIKE * np.exp(-rate * maturity) * stats.norm.cdf(d1 - spread)
    decay = vega * volatility / (2 * maturity) + rate * borrowed
    return spot * delta - borrowed, delta, vega, maturity * borrowed, decay


def main():
    market = Market(spot=100.0, volatility=0.25, rate=0.03, maturity=1.5)
    rows = {"European, formulas": black_scholes(*astuple(market))}
    for name, payoff in ("European, simulated", european), ("Asian, simulated", asian):
        value, greeks = ad.value_and_grad(price)(market, payoff, np.random.default_rng(0))
        rows[name] = value, greeks.spot, greeks.volatility, greeks.rate, greeks.maturity

    print(" " * 20, *(f"{name:>8}" for name in ("price", "delta", "vega", "rho", "-theta")))
    for name, row in rows.items():
        print(f"{name:20}", *(f"{number:8.3f}" for number in row))
    np.testing.assert_allclose(rows["European, simulated"], rows["European, formulas"], rtol=0.015)


if __name__ == "__main__":
    main()
