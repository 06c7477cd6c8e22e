"""The restricted (REML) likelihood of a Gaussian series, and Whittle's approximation to it."""

import numpy as np
lazy from scipy import fft

from kernstop.inference.arrays import Array, make_consecutive_slices
from kernstop.inference.noise.timeseries.processes import LongMemory, Process
from kernstop.inference.noise.timeseries.timeline import Gaps
from kernstop.inference.tolerances import TINY_FLOAT64

# Frequency bands widen by this factor, so that every candidate's spectrum is nearly flat on each.
BAND_GROWTH = 1.1
# On this many of the lowest frequencies, a smooth signal resembles persistent noise. Heuristic.
LOW_FREQUENCY_COUNT = 8
# A mean correlation over the gaps is computed on this many distinct lengths a tick, for speed.
GAP_LEVELS_PER_TICK = 64


def compute_reml_loglikelihood(rss: Array, log_determinant: Array, dof: int) -> Array:
    """Return the REML log likelihood (Patterson and Thompson, 1971), up to a constant.

    The scale of the noise is profiled out. For a design X and a precision matrix P, `rss` is the
    generalised residual sum of squares, `log_determinant` is log|P| − log|XᵀPX|, and `dof` is the
    residual degrees of freedom.
    """
    return (log_determinant - dof * np.log(np.maximum(rss, TINY_FLOAT64))) / 2


def compute_reml_from_products(
    gram: Array, cross_products: Array, total_squares: Array, time_count: int
) -> Array:
    """Return the REML log likelihood less ½ log|P|, of shape (..., n_responses).

    `gram` is XᵀPX, of shape (..., n_terms, n_terms). `cross_products` is XᵀPy, of shape
    (..., n_terms, n_responses). `total_squares` is yᵀPy, of shape (..., n_responses).
    """
    term_count = gram.shape[-1]
    # The ridge and the floor on `rss` are at rounding level, because P may be ill-conditioned.
    ridge = 1e-14 * gram.trace(axis1=-2, axis2=-1)[..., None, None] * np.eye(term_count)
    cholesky = np.linalg.cholesky(gram + ridge)
    explained = np.square(np.linalg.solve(cholesky, cross_products)).sum(axis=-2)
    rss = np.maximum(total_squares - explained, 1e-15 * total_squares)
    gram_logdet = 2 * np.log(cholesky.diagonal(axis1=-2, axis2=-1)).sum(axis=-1, keepdims=True)
    return compute_reml_loglikelihood(rss, -gram_logdet, time_count - term_count)


def compute_whittle_loglikelihoods(
    processes: list[Process],
    long_memory: list[LongMemory],
    gaps: Gaps,
    rows: Array,
    term_count: int,
) -> tuple[Array, Array]:
    """Approximate REML by treating cosine coefficients as independent (Whittle, 1953).

    Parameters
    ----------
    processes, long_memory : list
        The candidates, in this order.
    gaps : Gaps
        The spacing of the times.
    rows : ndarray of shape (term_count + n_responses, n_times)
        The null model's terms, followed by the series.
    term_count : int
        The number of null terms.

    Returns
    -------
    loglikelihoods : ndarray of shape (n_responses, n_candidates)
    deficits : ndarray of shape (n_responses, n_candidates)
        The distance below the maximum log likelihood when the lowest frequencies are excluded.
    """
    time_count = rows.shape[1]
    edges = (BAND_GROWTH ** np.arange(np.log(time_count) / np.log(BAND_GROWTH))).astype(int)
    widths = np.diff(np.unique([0, *edges, time_count]))
    frequencies = np.pi * (widths.cumsum() - (widths + 1) / 2) / time_count
    # A power law is infinite at frequency 0, so it is evaluated inside the first band.
    power_laws = [law.compute_density(frequencies.clip(1 / time_count)) for law in long_memory]
    precisions = 1 / np.vstack([_compute_densities(processes, gaps, frequencies), *power_laws])

    coefficients = fft.dct(rows, norm="ortho")
    bands = [coefficients[:, columns] for columns in make_consecutive_slices(widths.tolist())]
    band_products = np.array([band[:term_count] @ band.T for band in bands])
    band_squares = np.array([np.vecdot(band[term_count:], band[term_count:]) for band in bands])

    def compute_loglikelihoods(precisions: Array) -> Array:
        products = np.tensordot(precisions, band_products, 1)
        gram, cross = products[..., :term_count], products[..., term_count:]
        reml = compute_reml_from_products(gram, cross, precisions @ band_squares, time_count)
        return reml.T + np.log(precisions) @ widths / 2

    # The lowest frequencies are excluded by giving them one huge variance under every candidate.
    high_widths = widths * (widths.cumsum() > min(LOW_FREQUENCY_COUNT, time_count // 3))
    geometric_means = np.exp(np.log(precisions) @ high_widths / high_widths.sum())[:, None]
    high_pass = compute_loglikelihoods(np.where(high_widths, precisions / geometric_means, 1e-6))
    return compute_loglikelihoods(precisions), high_pass.max(axis=1, keepdims=True) - high_pass


def _compute_densities(processes: list[Process], gaps: Gaps, frequencies: Array) -> Array:
    """Return spectral densities, with each ρ replaced by its mean correlation over the gaps."""
    first_rho, second_rho, white_variance = np.array(processes).T[..., None]
    rounded = np.ceil(gaps.steps * (GAP_LEVELS_PER_TICK / gaps.steps_per_tick))
    lengths, counts = np.unique_counts(rounded)
    correlations = np.array([first_rho, second_rho]) ** (lengths / GAP_LEVELS_PER_TICK)
    rhos = (correlations @ counts / counts.sum())[..., None]
    densities = (1 - rhos**2) / ((1 - rhos) ** 2 + 4 * rhos * np.sin(frequencies / 2) ** 2)
    rho_product = rhos.prod(axis=0)
    return densities.prod(axis=0) * (1 - rho_product) / (1 + rho_product) + white_variance
