"""Functions that other processes can import. The pickle among the fixtures names them."""

from dataclasses import dataclass

import numpy as np

import adcompiler as ad


def cubes(x, scale=1.0):
    """The sum of the cubes."""
    return scale * np.sum(x**3)


def with_aux(x, scale):
    return cubes(x, scale), len(x)


@ad.grad
def decorated(x):
    return cubes(x)


@ad.jacobian
@ad.grad
def twice_decorated(x):
    return cubes(x)


@ad.forward_mode
def forwards(x):
    return x**3


def rounded(x):
    return np.round(x)


ad.vjp_rule(rounded)(lambda x: (rounded(x), lambda d: (d,)))


@ad.non_differentiable
def norm(x):
    return np.sqrt(np.sum(x * x))


def marked(x):
    return np.sum(rounded(x) + forwards(x)) / norm(x)


def unmarked(x):
    """Only a script gives this one a marker."""
    return np.sum(x)


@dataclass
class Model:
    scale: float

    def loss(self, x):
        return cubes(x, self.scale)

    gradient = ad.grad(loss, argnums=1)

    @ad.grad(argnums=1)
    def decorated(self, x):
        return Model(self.scale).loss(x)
