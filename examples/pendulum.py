"""The NumPy simulator that `inside_torch.py` and `inside_jax.py` wrap."""

import numpy as np

DT = 0.1


def swing(torques, damping):
    """The angle of a pendulum after each step. It starts at rest, hanging down."""
    angles = np.empty(len(torques))
    angle = velocity = 0.0
    for t, torque in enumerate(torques):
        velocity += DT * (torque - np.sin(angle) - damping * velocity)
        angle += DT * velocity
        angles[t] = angle
    return angles
