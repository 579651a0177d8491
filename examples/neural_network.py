"""Train a small network to tell three spirals apart, on NumPy or, with --cupy, on a GPU.

The parameters are a list of plain objects, and so is their gradient. The code is the same for both
libraries: the derivative runs where its arguments are. Pass a file name to draw the result.
"""

import argparse
import importlib
from itertools import pairwise

import numpy as np

import adcompiler as ad


class Layer:
    def __init__(self, weights, bias):
        self.weights, self.bias = weights, bias

    def __call__(self, x):
        return x @ self.weights + self.bias


def scores(layers, x):
    *hidden, last = layers
    for layer in hidden:
        x = np.tanh(layer(x))
    return last(x)


def cross_entropy(layers, x, labels):
    z = scores(layers, x)
    z -= z.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(z)), labels])


def spirals(count, rng):
    labels, radius = rng.integers(3, size=count), rng.uniform(0.2, 2.0, count)
    angle = 2 * np.pi * labels / 3 + 2.5 * radius + rng.normal(0.0, 0.25, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels


def plot(path, classify, x, labels):
    import matplotlib.pyplot as plt

    grid = np.meshgrid(*[np.linspace(-2.2, 2.2, 200)] * 2)
    regions = classify(np.stack(grid, axis=-1).reshape(-1, 2)).reshape(200, 200)
    plt.pcolormesh(*grid, regions, alpha=0.25)
    plt.scatter(*x.T, c=labels, s=10)
    plt.gca().set(aspect="equal", title="Learnt regions, and points not seen in training")
    plt.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", nargs="?")
    parser.add_argument("--cupy", action="store_true")
    options = parser.parse_args()
    xp = importlib.import_module("cupy" if options.cupy else "numpy")

    rng = np.random.default_rng(0)
    x, labels = map(xp.asarray, spirals(500, rng))
    layers = [
        Layer(xp.asarray(rng.normal(0.0, m**-0.5, (m, n))), xp.zeros(n))
        for m, n in pairwise([2, 24, 24, 3])
    ]
    ad.check_grads(cross_entropy, (layers, x, labels))  # Against finite differences.

    loss_and_gradient = ad.value_and_grad(cross_entropy)
    for step in range(601):
        loss, slopes = loss_and_gradient(layers, x, labels)
        for layer, slope in zip(layers, slopes, strict=True):
            layer.weights -= 0.3 * slope.weights
            layer.bias -= 0.3 * slope.bias
        if step % 200 == 0:
            print(f"step {step:3}: loss {float(loss):.3f}")

    def classify(points):
        return np.array(scores(layers, xp.asarray(points)).argmax(axis=1).tolist())

    unseen, answers = spirals(600, rng)
    accuracy = np.mean(classify(unseen) == answers)
    print(f"On {xp.__name__}, {accuracy:.1%} of new points are classified correctly.")
    assert accuracy > 0.95

    if options.plot:
        plot(options.plot, classify, unseen, answers)


if __name__ == "__main__":
    main()
