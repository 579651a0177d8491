"""Swing a pendulum upright with the least effort, by direct collocation and `trust-constr`.

Each step of the motion is a constraint on a few neighbouring variables, so the Jacobian and the
Hessian are sparse. Their patterns are found once. IPOPT would take them from `sparsity`.
"""

import numpy as np
from scipy import integrate, optimize

import adcompiler as ad

STEPS, DURATION, MOST_TORQUE = 60, 4.0, 1.5
TIMES = np.linspace(0.0, DURATION, STEPS + 1)


def effort(z):
    return np.sum(z[2::3] ** 2) * DURATION / STEPS


def defects(z):
    """How far the motion is from the trapezoidal rule, and its ends from rest below and above."""
    angle, speed, torque = z.reshape(-1, 3).T
    state, rates = np.stack([angle, speed]), np.stack([speed, torque - np.sin(angle)])
    gaps = np.diff(state) - (rates[:, 1:] + rates[:, :-1]) * DURATION / STEPS / 2
    return np.concatenate([gaps.ravel(), [angle[0], speed[0], angle[-1] - np.pi, speed[-1]]])


def weighted_defects(z, multipliers):
    return multipliers @ defects(z)


def main():
    start = np.column_stack([np.pi * TIMES / DURATION, np.ones(STEPS + 1), 0 * TIMES]).ravel()
    jacobian, hessian = ad.jacobian(defects, sparse=True), ad.hessian(weighted_defects, sparse=True)
    limits = np.tile([np.inf, np.inf, MOST_TORQUE], STEPS + 1)
    best = optimize.minimize(
        ad.value_and_grad(effort),
        start,
        method="trust-constr",
        jac=True,
        hess=ad.hessian(effort, sparse=True),
        bounds=optimize.Bounds(-limits, limits),
        constraints=optimize.NonlinearConstraint(defects, 0.0, 0.0, jac=jacobian, hess=hessian),
    )
    pattern = jacobian.sparsity(start)
    print(f"The least effort is {best.fun:.3f}, found in {best.nit} iterations.")
    print(f"The Jacobian has {pattern.nnz} entries of {np.prod(pattern.shape)}.")

    def rates(t, y):
        return y[1], np.interp(t, TIMES, best.x[2::3]) - np.sin(y[0])

    end = integrate.solve_ivp(rates, (0.0, DURATION), [0.0, 0.0], rtol=1e-8, atol=1e-8).y[:, -1]
    print(f"Simulated with that torque, it ends at {np.degrees(end[0]):.1f} degrees.")
    assert best.success and np.allclose(end, [np.pi, 0.0], atol=0.05)
    assert np.array_equal(jacobian(best.x).indices, pattern.indices)


if __name__ == "__main__":
    main()
