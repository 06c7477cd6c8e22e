"""A null model and an effect that no test separates (Bahadur and Savage 1956).

Under the null, y is (L − E L) s(x), for a standard lognormal L and a nonconstant scale s. Under the
effect, L is conditioned on lying below a quantile, so the mean of y is a multiple of s(x).
"""

import numpy as np
import pytest
from scipy import integrate, stats

LOGNORMAL = stats.lognorm(1)


@pytest.mark.parametrize(
    ("n", "tail_probability", "expected_shift", "expected_overlap"),
    [(20, 0.05, -0.17, 0.36), (50, 0.002, -0.02, 0.90)],
)
def test_truncated_lognormal_noise_is_an_effect_that_overlaps_the_null(
    n, tail_probability, expected_shift, expected_overlap
):
    limit = LOGNORMAL.isf(tail_probability)
    truncated_mean = LOGNORMAL.expect(ub=limit, conditional=True)
    shift = (truncated_mean - LOGNORMAL.mean()) / LOGNORMAL.std()
    assert shift == pytest.approx(expected_shift, abs=0.005)

    # The likelihood ratio is constant on the effect's support, so the overlap of n rows, which is
    # 1 minus the total variation distance, is the nth power of the overlap of one row.
    def compute_smaller_density(value):
        return LOGNORMAL.pdf(value) * np.minimum(1, (value < limit) / (1 - tail_probability))

    row_overlap = integrate.quad(compute_smaller_density, 0, limit)[0]
    assert row_overlap**n == pytest.approx(expected_overlap, abs=0.005)
