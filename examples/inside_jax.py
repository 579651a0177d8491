"""Use a NumPy simulator in JAX, also under `jit` and `vmap`, through `custom_vjp`.

Compiled JAX code calls out through `pure_callback`, which passes only arrays. So the forward pass
keeps the inputs, and the backward pass runs `ad.vjp` on them. A port to `lax.scan` checks the
result.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pendulum

import adcompiler as ad

jax.config.update("jax_enable_x64", True)


def call_numpy(function, like, *args):
    def on_host(*arrays):  # A callback is given JAX's arrays.
        return function(*map(np.asarray, arrays))

    return jax.pure_callback(on_host, like, *args, vmap_method="sequential")


@jax.custom_vjp
def swing(torques, damping):
    return call_numpy(pendulum.swing, torques, torques, damping)


def pull_back(d_angles, *inputs):
    _, pullback = ad.vjp(pendulum.swing, *inputs)
    return pullback(d_angles)


swing.defvjp(
    lambda *inputs: (swing(*inputs), inputs),
    lambda inputs, d_angles: call_numpy(pull_back, inputs, d_angles, *inputs),
)


def ported(torques, damping):
    def step(state, torque):
        angle, velocity = state
        velocity += pendulum.DT * (torque - jnp.sin(angle) - damping * velocity)
        angle += pendulum.DT * velocity
        return (angle, velocity), angle

    return jax.lax.scan(step, (0.0, 0.0), torques)[1]


def main():
    torques, dampings = jnp.linspace(0.5, 1.0, 60), jnp.array([0.1, 0.3, 0.9])

    def gradients(simulate):
        def height(torques, damping):
            return -jnp.cos(simulate(torques, damping)).mean()

        return jax.jit(jax.vmap(jax.grad(height, (0, 1)), (None, 0)))(torques, dampings)

    found, expected = gradients(swing), gradients(ported)
    print("Slope of the mean height in the damping")
    print(f"  through NumPy:  {found[1]}\n  ported to JAX:  {expected[1]}")
    jax.tree.map(np.testing.assert_allclose, found, expected)


if __name__ == "__main__":
    main()
