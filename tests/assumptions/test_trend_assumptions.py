"""Noise along time that no test can distinguish from a smooth effect in white noise."""

import numpy as np
from scipy import fft


def test_weak_random_walk_is_close_in_total_variation_to_a_smooth_effect():
    """The effect is the random walk's projection on its 32 lowest nonconstant cosines."""
    n, step_sd, cosine_count = 200, 0.1, 32
    cosines = fft.dct(np.eye(n), norm="ortho", axis=0)[1:]
    walk_factor = step_sd * cosines @ np.tri(n)
    effect_factor = walk_factor * (np.arange(n - 1) < cosine_count)[:, None]
    null, alternative = (np.eye(n - 1) + f @ f.T for f in (walk_factor, effect_factor))
    ratio = np.linalg.solve(alternative, null)
    divergence = (ratio.trace() - len(ratio) - np.linalg.slogdet(ratio)[1]) / 2
    assert np.sqrt(divergence / 2) < 0.06  # Pinsker's inequality
    assert np.sqrt(np.sum(effect_factor**2) / n) > 0.5  # the effect's root mean square
