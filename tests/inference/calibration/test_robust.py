"""The robust errors, weights and variance estimates, against literal implementations."""

import numpy as np

from kernstop.inference.calibration.robust import (
    compute_huber_errors,
    compute_jackknife_errors,
    compute_mallows_weights,
)
from kernstop.inference.kernel.spectrum import compute_spectrum
from kernstop.inference.linalg.factors import Features
from kernstop.inference.linalg.least_squares import compute_leverages, orthonormalise, project_off
from kernstop.inference.units import Units


def build_linear_basis(x):
    return orthonormalise(np.array([np.ones_like(x), x]))


def test_jackknife_errors_match_refits_without_each_cluster():
    rng = np.random.default_rng(0)
    basis = build_linear_basis(rng.random(30))
    groups = np.arange(30) % 6
    y = rng.normal(size=30)
    errors = compute_jackknife_errors(basis, project_off(basis, y[None]), groups)[0]
    for group in range(6):
        rows = groups == group
        coefficients = np.linalg.lstsq(basis.T[~rows], y[~rows])[0]
        np.testing.assert_allclose(errors[rows], y[rows] - basis.T[rows] @ coefficients)


def test_huber_errors_are_not_shifted_by_an_outlier():
    rng = np.random.default_rng(0)
    basis = build_linear_basis(rng.random(100))
    noise = rng.normal(size=100)
    noise[0] = 1000
    residuals = project_off(basis, noise[None])
    assert np.abs(residuals[0] - noise)[1:].mean() > 5
    assert np.abs(compute_huber_errors(basis, residuals)[0] - noise)[1:].mean() < 0.5


def test_mallows_weights_reduce_only_high_leverages():
    x = np.linspace(0, 1, 200)
    assert compute_mallows_weights(build_linear_basis(x), Units(200)) is None
    x[-1] = 10
    basis = build_linear_basis(x)
    weights = compute_mallows_weights(basis, Units(200))
    assert compute_leverages(basis).max() > 0.8
    assert compute_leverages(orthonormalise(basis * weights)).max() < 0.035
    assert (weights[50:150] == 1).all()


def test_cluster_sandwich_is_the_gram_matrix_of_cluster_sums():
    rng = np.random.default_rng(0)
    groups = np.arange(40) % 9
    features = Features(rng.normal(size=(6, 3)), rng.integers(6, size=40), rng.random(40))
    basis = compute_spectrum(features, orthonormalise(rng.normal(size=(2, 40)))).eigenvectors
    errors = rng.normal(size=40)
    sums = (groups == np.arange(9)[:, None]) * errors @ basis.take()
    np.testing.assert_allclose(basis.compute_group_gram(errors, groups), sums.T @ sums)
