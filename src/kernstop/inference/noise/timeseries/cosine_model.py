"""The likelihood of the lowest cosine coefficients of a series, for a test of trend."""

from functools import cached_property

import numpy as np
lazy from scipy import fft
lazy from scipy.linalg import toeplitz

from kernstop.inference.arrays import Array
from kernstop.inference.kernel.spectrum import compute_spectrum
from kernstop.inference.linalg.factors import Basis, Features
from kernstop.inference.noise.timeseries.process_family import ProcessFamily
from kernstop.inference.noise.timeseries.processes import (
    LongMemory,
    MovingAverage,
    Process,
    build_moving_averages,
    compute_binned_covariances,
)
from kernstop.inference.noise.timeseries.timeline import Timeline

# Higher frequencies say little about the noise at those of a smooth signal. Heuristic.
MAX_FREQUENCIES = 128
# The bin width is the time count over this number, rounded up.
TARGET_BIN_COUNT = 2 * MAX_FREQUENCIES


class CosineModel(ProcessFamily):
    """The candidates on a low-frequency cosine basis, at a cost that hardly grows with n.

    The coefficients are treated as independent, as in Whittle's likelihood, but their variances
    are exact for the timeline's gaps.

    Attributes
    ----------
    basis : Basis of shape (n_times, rank)
        Orthonormal, orthogonal to the null model, and ordered from the lowest frequency.
    variances : ndarray of shape (n_candidates, rank)
        The variances of the coefficients on `basis`.
    """

    def __init__(self, timeline: Timeline, null: Array) -> None:
        super().__init__(timeline, null, capped=True)
        self.moving_averages = build_moving_averages(timeline.count)
        bin_width = -(-timeline.count // TARGET_BIN_COUNT)
        self.bin_index = timeline.ticks // bin_width
        self._autocovariances, self._nuggets = self._compute_binned_covariances(bin_width)
        self.basis, self._bin_sums = self._build_basis()
        self.variances = self._compute_variances()

    def __getitem__(self, index: int) -> Process | LongMemory | MovingAverage:
        return (self.invertible + self.moving_averages)[index]

    def _compute_binned_covariances(self, bin_width: int) -> tuple[Array, Array]:
        """Extend the result of `compute_binned_covariances` to all candidates."""
        bin_count = self.bin_index[-1] + 1
        autocovariances, nuggets = compute_binned_covariances(self.processes, bin_width, bin_count)
        others = self.long_memory + self.moving_averages
        appended = np.array([p.compute_bin_autocovariances(bin_width, bin_count) for p in others])
        if bin_width > 1:  # at lag 0, exclude each tick's covariance with itself
            appended[:, 0] = (bin_width * appended[:, 0] - 1) / (bin_width - 1)
        return np.vstack([autocovariances, appended]), np.append(nuggets, 1 - appended[:, 0])

    def _build_basis(self) -> tuple[Basis, Array]:
        """Return the basis, and its sums over bins, of shape (n_bins, rank)."""
        occupied_index = np.cumsum(np.diff(self.bin_index, prepend=0) > 0)
        occupied_count = occupied_index[-1] + 1
        frequencies = np.arange(min(occupied_count, MAX_FREQUENCIES + 1)) * np.pi / occupied_count
        table = np.cos(np.outer(np.arange(occupied_count) + 0.5, frequencies))
        cosines = compute_spectrum(Features(table, occupied_index), self.null).eigenvectors
        sums = cosines.sum_by_group(np.ones(self.timeline.count), self.bin_index)
        # A basis that diagonalises both white noise and a random walk nearly diagonalises the rest.
        random_walk = max(p for p in self.processes if p == Process(p.rho))
        covariance = self._project_covariance(self.processes.index(random_walk), sums)
        rotation = np.linalg.eigh(covariance)[1][:, ::-1]
        # Fix the signs against an arbitrary vector, so that resamples do not depend on LAPACK's.
        rotation *= np.where(np.cos(np.arange(len(sums))) @ sums @ rotation < 0, -1, 1)
        return cosines.rotate(rotation), sums @ rotation

    def _compute_variances(self) -> Array:
        """Return the diagonals of all candidates' covariances, from lagged products by FFT."""
        bin_count = len(self._bin_sums)
        fft_size = fft.next_fast_len(2 * bin_count, real=True)
        power = np.abs(fft.rfft(self._bin_sums.T, fft_size)) ** 2
        lagged_products = fft.irfft(power, fft_size)[:, :bin_count]
        lagged_products[:, 1:] *= 2
        variances = self._autocovariances @ lagged_products.T + self._nuggets[:, None]
        # Cancellation can make the smallest variances negative.
        return np.maximum(variances, 1e-12 * variances.max(axis=1, keepdims=True))

    def _project_covariance(self, index: int, sums: Array, gram: Array | None = None) -> Array:
        gram = np.eye(sums.shape[1]) if gram is None else gram
        return (
            sums.T @ (toeplitz(self._autocovariances[index]) @ sums) + self._nuggets[index] * gram
        )

    def compute_covariance(self, index: int) -> Array:
        """Return the covariance of the coefficients on `self.basis` under candidate `index`."""
        return self._project_covariance(index, self._bin_sums)

    def compute_basis_covariance(self, index: int, basis: Basis) -> Array:
        """Return the same for a `basis` of shape (n, rank). Rows at one time share their noise."""
        groups = self.timeline.groups
        bin_index = self.bin_index if groups is None else self.bin_index[groups]
        ones = np.ones(len(bin_index))
        gram = basis.compute_gram() if groups is None else basis.compute_group_gram(ones, groups)
        return self._project_covariance(index, basis.sum_by_group(ones, bin_index), gram)

    def compute_coefficients(self, series: Array) -> Array:
        """Project `series`, of shape (n_responses, n_times), on `self.basis`."""
        return self.basis.project(series[:, None])[:, 0]

    @cached_property
    def spectra(self) -> Spectra:
        return Spectra(self.variances)

    def select_candidates(self, series: Array) -> Array:
        """Return each response's candidate index, by maximum likelihood of the coefficients."""
        loglikelihoods = self.spectra.compute_loglikelihoods(self.compute_coefficients(series))
        self.exclude_rough_drifts(loglikelihoods, series)
        return loglikelihoods.argmax(axis=1)


class Spectra:
    """Candidate variances of independent Gaussian coefficients, each row known up to scale.

    `variances` has shape (n_candidates, rank).
    """

    def __init__(self, variances: Array) -> None:
        log_variances = np.log(variances.astype(np.float32))
        # Scaled to determinant 1, so that the likelihood depends only on the sum of squares.
        self.precisions = np.exp(log_variances.mean(axis=1, keepdims=True) - log_variances)

    def compute_loglikelihoods(self, coefficients: Array) -> Array:
        """Return scale-invariant log likelihoods, of shape (len(coefficients), n_candidates).

        This is `compute_reml_loglikelihood` with a log determinant of 0. It runs on every resample,
        so it works in place and in single precision.
        """
        squares = np.square(coefficients) + np.finfo(coefficients.dtype).tiny
        squares /= squares.mean(axis=1, keepdims=True)
        loglikelihoods = squares.astype(np.float32, copy=False) @ self.precisions.T
        np.log(loglikelihoods, out=loglikelihoods)
        loglikelihoods *= -coefficients.shape[1] / 2
        return loglikelihoods
