"""Noise that has excess variance at the frequencies where x has, such as a shared cycle.

After whitening, cosine coefficient j has the variance 1 + λ·g_j, where g is a smoothed periodogram
of x. REML selects λ and the smoothing. Its mean includes functions of x, so that an effect of x is
not taken for such noise.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import fft

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.inference.noise.timeseries.likelihood import compute_reml_from_products
from kernstop.inference.tolerances import TINY_FLOAT64

# The periodogram is pooled into at most this many bands of equal width, for speed.
MAX_BANDS = 2048
# It is smoothed over windows from 3 bands, which hold a sinusoid of any phase, to this fraction.
WINDOW_COUNT = 3
MAX_WINDOW_FRACTION = 1 / 10
# The powers of the periodogram. The square suits noise whose peaks are higher than those of x.
EXPONENTS = (1, 2)
# The values of λ, where g has a maximum of 1.
PEAK_VARIANCES = 4.0 ** np.arange(1, 8)
# The least gain in log likelihood over λ = 0. Tuned for power on a periodic x.
MIN_LOGLIKELIHOOD_GAIN = 3.0
# The radii of the windows that smooth the noise's periodogram, in turn. Tuned for size on cycles.
RESIDUAL_RADII = (8, 3, 1)


class SharedSpectrum(NamedTuple):
    """The candidate variances of the cosine coefficients. The first candidate is constant."""

    variances: Array  # (n_candidates, n_bands)
    band_width: int

    @classmethod
    def build(cls, x_terms: Array) -> SharedSpectrum:
        """Build the candidates from whitened functions of x, of shape (n_terms, n_times)."""
        band_width = -(-x_terms.shape[1] // MAX_BANDS)
        power = np.square(_compute_bands(x_terms, band_width)).sum(axis=(1, 2))
        max_radius = max(1, MAX_WINDOW_FRACTION * len(power) / 2)
        shapes = []
        for radius in np.unique(np.geomspace(1, max_radius, WINDOW_COUNT).round().astype(int)):
            smoothed = _smooth(power, radius)
            shapes += [(smoothed / smoothed.max()) ** exponent for exponent in EXPONENTS]
        excess = np.multiply.outer(PEAK_VARIANCES, shapes).reshape(-1, len(power))
        return cls(1 + np.vstack([np.zeros(len(power)), excess]), band_width)

    def select_candidates(self, terms: Array, series: Array) -> Array:
        """Return the candidate index of each whitened row of `series`, given the mean's `terms`."""
        time_count = terms.shape[1]
        precisions = 1 / self.variances
        term_bands = _compute_bands(terms, self.band_width)
        gram = np.tensordot(precisions, term_bands @ term_bands.mT, 1)
        widths = np.diff(np.arange(0, time_count, self.band_width), append=time_count)
        penalties = np.log(self.variances) @ widths / 2 + MIN_LOGLIKELIHOOD_GAIN
        penalties[0] = 0
        indices = np.empty(len(series), np.intp)
        for block in split_into_blocks(len(series), terms.size):
            bands = _compute_bands(series[block], self.band_width)
            cross = np.tensordot(precisions, term_bands @ bands.mT, 1)
            squares = precisions @ np.vecdot(bands, bands)
            loglikelihoods = compute_reml_from_products(gram, cross, squares, time_count)
            indices[block] = (loglikelihoods.T - penalties).argmax(axis=1)
        return indices

    def compute_gains(self, index: int, series: Array) -> Array:
        """Return the factors that whiten the cosine coefficients of one whitened `series`.

        The peaks of x and of the noise differ in their heights. So the variances of candidate
        `index` are raised wherever the smoothed periodogram of `series` exceeds them. It holds the
        null residuals: weights fitted around an effect of x would favour that effect.
        """
        time_count = len(series)
        coefficients = fft.dct(series, norm="ortho")
        gains = self.variances[index].repeat(self.band_width)[:time_count] ** -0.5
        for radius in RESIDUAL_RADII:
            power = _smooth(np.square(coefficients * gains), radius) + TINY_FLOAT64
            gains /= np.sqrt(np.maximum(power / np.median(power), 1))
        return gains / gains.max()


def filter_cosines(series: Array, gains: Array) -> Array:
    """Multiply the cosine coefficients of `series`, of shape (..., n_times), by `gains`."""
    return fft.idct(gains * fft.dct(series, norm="ortho"), norm="ortho")


def _compute_bands(rows: Array, band_width: int) -> Array:
    """Return the cosine coefficients of `rows`, of shape (n_bands, len(rows), band_width)."""
    padding = -rows.shape[1] % band_width
    coefficients = np.pad(fft.dct(rows, norm="ortho"), ((0, 0), (0, padding)))
    return coefficients.reshape(len(rows), -1, band_width).swapaxes(0, 1)


def _smooth(power: Array, radius: int) -> Array:
    """Return the moving average of `power` over 2·`radius` + 1 values, reflected at the ends."""
    window = np.full(2 * radius + 1, 1 / (2 * radius + 1))
    return np.convolve(np.pad(power, radius, mode="symmetric"), window, mode="valid")
