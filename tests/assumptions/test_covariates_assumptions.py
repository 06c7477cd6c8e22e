"""Confounding that varies faster than the spacing of the rows is indistinguishable from an effect.

Null: z is uniform, g(z) has an independent N(0, 1) value in each of M equal intervals, and x and y
are g(z) plus independent N(0, 1) noise. Alternative: z is irrelevant, x ~ N(0, 2), and y is x/2
plus N(0, 3/2) noise. The two agree unless two rows share an interval, so their total variation
distance is at most the probability of that event.
"""

import numpy as np


def test_rough_confounder_is_within_one_percent_of_linear_effect():
    n, interval_count = 200, 2_000_000
    null_loadings = np.array([[1, 1, 0], [1, 0, 1]])
    alternative_loadings = np.sqrt([[2, 0], [2 / 4, 3 / 2]])
    np.testing.assert_allclose(
        null_loadings @ null_loadings.T, alternative_loadings @ alternative_loadings.T
    )
    collision_probability = 1 - np.prod(1 - np.arange(n) / interval_count)
    assert collision_probability <= n * (n - 1) / (2 * interval_count) < 0.01
