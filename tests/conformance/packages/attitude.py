"""Rotations, poses and their estimation."""

import numpy as np


def case_transforms3d_registration():
    from transforms3d import affines, axangles, euler, quaternions

    def misfit(angles, shift, zoom, points):
        turn = euler.euler2quat(*angles, "rzyx")
        matrix = quaternions.quat2mat(
            quaternions.qmult(turn, quaternions.axangle2quat([1, 2, 2], 0.3))
        )
        pose = affines.compose(shift, matrix @ axangles.axangle2mat(shift, angles[0]), zoom)
        _, rotation, scales, _ = affines.decompose44(pose)
        moved = points @ pose[:3, :3].T + pose[:3, 3]
        return (
            np.sum((moved - points[::-1]) ** 2)
            + sum(euler.mat2euler(rotation)) * scales[1]
            + quaternions.mat2quat(rotation)[1]
        )

    points = np.random.default_rng(0).normal(size=(5, 3))
    args = np.array([0.3, -0.4, 0.8]), np.array([1.0, 0.5, -0.2]), [1.1, 0.9, 1.3], points
    return dict(f=misfit, args=args)


def case_pyquaternion_gyro_drift():
    from pyquaternion import Quaternion

    def error(bias, angle, rates):
        q = Quaternion(axis=[0.0, 0.6, 0.8], angle=angle)
        for rate in rates:
            q.integrate(rate - bias, 0.1)
        goal = Quaternion(0.9, 0.1, 0.3, 0.2).normalised
        halfway = Quaternion.slerp(q, goal, 0.4)
        return (
            Quaternion.distance(q, goal) + halfway.rotate([1.0, 0.0, 0.0])[1] + q.yaw_pitch_roll[0]
        )

    rates = np.random.default_rng(1).normal(size=(4, 3))
    return dict(f=error, args=(np.array([0.02, -0.01, 0.03]), 0.7, rates))


def case_ahrs_filter_gain():
    from ahrs.filters import Madgwick

    def tilt_error(gain, gyroscope, accelerometer):
        estimate = Madgwick(gyr=gyroscope, acc=accelerometer, gain=gain, frequency=20.0)
        return np.sum(estimate.Q[:, 1:3] ** 2)

    rng = np.random.default_rng(2)
    gravity = [0.5, -0.3, 9.8] + 0.2 * rng.normal(size=(6, 3))
    return dict(f=tilt_error, args=(0.05, 0.1 * rng.normal(size=(6, 3)), gravity))


def case_simdkalman_trend_smoothing():
    import simdkalman

    def loss(noise, error, series):
        model = simdkalman.KalmanFilter(
            np.array([[1.0, 1.0], [0.0, 1.0]]), np.diag(noise), np.array([[1.0, 0.0]]), error
        )
        result = model.compute(series, 2, log_likelihood=True)
        return np.sum(result.predicted.observations.mean) - np.sum(result.log_likelihood)

    series = np.cumsum(np.random.default_rng(3).normal(size=(3, 7)), axis=1)
    series[1, 3] = np.nan
    return dict(f=loss, args=(np.array([0.1, 0.02]), 0.8, series), argnums=(0, 1))
