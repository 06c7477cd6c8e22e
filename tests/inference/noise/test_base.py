"""A subclass of `Noise` that overrides only `fit`, `whiten` and `description` takes effect."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from kernstop import kernel_test
from kernstop.inference import choices
from kernstop.inference.linalg.factors import Features
from kernstop.inference.noise.base import Noise
from kernstop.inference.units import Units

N = 80


@dataclass(frozen=True)
class GrowingNoise(Noise):
    """The standard deviation grows geometrically along the rows, by `ratio` in total."""

    ratio: float = 1.0

    def fit(self, residuals):
        return [replace(self, ratio=4.0)] * len(residuals)

    def whiten(self, values):
        return values / np.geomspace(1, self.ratio, N)

    @property
    def description(self):
        return f"growing by a factor of {self.ratio:g}"


def test_base_model_does_not_whiten():
    features = Features(np.ones((N, 2)))
    assert Noise(Units(N)).is_white
    assert Noise(Units(N)).whiten_features(features) is features


def test_subclass_whitens_binned_features():
    features = Features(np.random.default_rng(0).normal(size=(8, 3)), np.arange(N) // 10)
    noise = GrowingNoise(Units(N), ratio=4.0)
    expected = features.take() / np.geomspace(1, 4, N)[:, None]
    assert not noise.is_white
    np.testing.assert_allclose(noise.whiten_features(features).take(), expected)


def test_subclass_with_diagonal_whitening_equals_weighted_least_squares(monkeypatch):
    rng = np.random.default_rng(0)
    sd = np.geomspace(1, 4, N)
    x = rng.random(N)
    y = rng.normal(np.sin(6 * x), sd)
    unweighted = kernel_test(x, y, rng=0)
    expected = kernel_test(x, y, weights=sd**-2, rng=0)

    monkeypatch.setattr(choices, "select_noise_model", lambda *_, **__: GrowingNoise(Units(N)))
    result = kernel_test(x, y, rng=0)

    assert "growing by a factor of 4" in repr(result)
    assert result.statistic == pytest.approx(expected.statistic, rel=1e-6)
    assert result.fitted != pytest.approx(unweighted.fitted, rel=1e-3)
    np.testing.assert_allclose(result.fitted, expected.fitted, atol=1e-6)
