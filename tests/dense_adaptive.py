"""A literal reference for the default (adaptive) test, on n × n matrices.

It follows docs/method.md for one column of x, and imports nothing from kernstop. `design` holds
the columns of the null model. Arrays of ratios have shape (n_steps, 1 + n_resamples), and their
column 0 is the observed data.
"""

import math

import numpy as np
from dense import compute_null_deviation, evaluate_bernoulli
from scipy.special import logsumexp
from scipy.stats import kurtosis, rankdata, skew, zscore

VARIANCE_FLOOR = 0.85
# The test is computed in float32, so scores within this relative distance count as ties.
TIE_TOLERANCE = 1e-4


def build_sobolev_gram(x, max_frequency):
    """Return the second-order Sobolev kernel matrix, with its Fourier series truncated."""
    gram = sum(np.outer(evaluate_bernoulli(v, x), evaluate_bernoulli(v, x)) for v in range(3))
    for k in range(1, max_frequency + 1):
        gram += 2 * np.cos(2 * np.pi * k * (x[:, None] - x)) / (2 * np.pi * k) ** 4
    return gram


def build_path(matrix, max_df):
    """Return the hat matrices of steps 1, 2, 4, … with step size 1/μ₁, up to `max_df`.

    The path also ends once its degrees of freedom are within 0.01 of the rank, as with tied x.
    """
    identity = np.eye(len(matrix))
    shrinkage = identity - matrix / np.linalg.norm(matrix, 2)
    rank = np.linalg.matrix_rank(matrix, rtol=1e-12)
    hats = []
    while not hats or np.trace(identity - shrinkage) <= max_df:
        hats.append(identity - shrinkage)
        if hats[-1].trace() >= rank - 0.01:
            break
        shrinkage = shrinkage @ shrinkage
    return hats


def compute_short_path_weight(main_matrix, short_matrix):
    """Return the prior weight of the short path, from the part of it that the main path misses."""
    main = np.linalg.eigh(main_matrix).eigenvectors[:, -3:]
    short = np.linalg.eigh(short_matrix).eigenvectors[:, -2:]
    missed_fraction = np.sum((short - main @ main.T @ short) ** 2) / 2
    return np.clip(20 * missed_fraction, 0.1, 2.5)


def compute_jackknife_errors(y, design, groups):
    """Return each group's prediction errors from the least-squares fit to the other groups."""
    errors = np.empty(len(y))
    for rows in groups == np.unique(groups)[:, None]:
        errors[rows] = y[rows] - design[rows] @ np.linalg.lstsq(design[~rows], y[~rows])[0]
    return errors


def compute_huber_errors(y, design):
    """Return the leave-one-out errors of the last of five iteratively reweighted fits."""
    n, term_count = design.shape
    errors = y - design @ np.linalg.lstsq(design, y)[0]
    for _ in range(5):
        threshold = 3 * np.sort(np.abs(errors))[(n + term_count) // 2]
        scale = np.minimum(1, threshold / np.abs(errors))
        errors = y - design @ np.linalg.lstsq(design * scale[:, None], y * scale)[0]
    return compute_jackknife_errors(y * scale, design * scale[:, None], np.arange(n)) / scale


def compute_skewness_terms(residuals, local_hat):
    """Return each row's variance under the skewness bound, and under the semivariance bound."""
    n = len(residuals)
    smoother = local_hat**2 / local_hat.diagonal()[:, None]
    deviations = residuals - local_hat @ residuals
    scales = smoother @ np.abs(deviations) + 1e-4 * math.sqrt(np.mean(residuals**2))
    scores = zscore(deviations / scales)
    signed_square = np.mean(scores * np.abs(scores))
    excess = abs(signed_square) - math.sqrt((3 - 8 / math.pi) / n)
    centred = residuals - residuals.mean()
    if excess <= 0 or kurtosis(centred, fisher=False) - skew(centred) ** 2 <= 1.4:
        return np.zeros((2, n))
    skewness = 3 * math.sqrt(math.pi / 2) * math.copysign(excess, signed_square)
    corrected = residuals**2 - 2.5 * skewness * scales * np.std(deviations / scales) * residuals

    is_short_side = centred < 0 if skewness > 0 else centred > 0
    factor = np.sum(centred**2) / np.sum(centred[is_short_side] ** 2)
    is_skewed = 2 * is_short_side.sum() - n > math.sqrt(n) and factor > 2.5
    frequencies = (n * smoother @ ~is_short_side + 10) / (np.sum(~is_short_side) + 10)
    one_sided = np.where(is_short_side & is_skewed, residuals**2 * factor / np.sqrt(frequencies), 0)
    return np.array([corrected, one_sided])


class AdaptiveReference:
    """The hat matrices and the prior of both paths or, for scale "none", of the main path."""

    def __init__(self, x, design, scale="rank"):
        n = len(x)
        self.design = design
        self.annihilator = np.eye(n) - design @ np.linalg.pinv(design)
        self.inflation = 1 / self.annihilator.diagonal()  # 1/(1 − leverage)
        self.residual_dof = n - design.shape[1]

        points = (rankdata(x) - 0.5) / n if scale == "rank" else x
        # Frequency 29 is the first whose eigenvalue is below 2⁻³⁰.
        main = self.annihilator @ build_sobolev_gram(points, 29) @ self.annihilator
        self.hats = build_path(main, min(48, self.residual_dof / 2))
        local_design = np.column_stack([np.ones(n), np.linalg.eigh(main).eigenvectors[:, -2:]])
        self.local_hat = local_design @ np.linalg.pinv(local_design)
        self.main_length = len(self.hats)
        self.short_weight = 0.0
        if scale == "rank":
            points = (x - x.min()) / np.ptp(x)
            short = self.annihilator @ build_sobolev_gram(points, 2) @ self.annihilator
            self.hats += build_path(short, 3)
            self.short_weight = compute_short_path_weight(main, short)
        self.df = np.array([hat.trace() for hat in self.hats])
        self.prior = self.df**-0.15
        self.prior[self.main_length :] *= self.short_weight

    def standardise_ratios(self, ratios):
        """Return the standardised statistic of the observed data at each step."""
        scales = [np.sum(hat**2) / compute_null_deviation(hat) for hat in self.hats]
        return (ratios[:, 0] - 1) * scales

    def compute_pvalue(self, ratios):
        """Return the Monte Carlo p-value of the prior mixture of Wilson–Hilferty scores."""
        scores = zscore(np.cbrt(ratios), axis=1)
        mixture = logsumexp(scores * np.abs(scores) / 2, b=self.prior[:, None], axis=0)
        return np.mean(mixture >= mixture[0] - TIE_TOLERANCE * (1 + abs(mixture[0])))

    def compute_wild_ratios(self, y, signs):
        """Return ‖He‖² over its HC3 mean, for the residuals e of y and of each wild resample."""
        samples = np.vstack([y, signs * compute_huber_errors(y, self.design)]) @ self.annihilator
        residuals = samples[0]
        pooled_variance = residuals @ residuals / self.residual_dof
        ratios = []
        for hat in self.hats:
            row_weights = (hat @ hat).diagonal() * self.inflation**2
            divisors = samples**2 @ row_weights
            divisors[0] = max(
                divisors[0],
                VARIANCE_FLOOR * pooled_variance / self.inflation @ row_weights,
                *compute_skewness_terms(residuals, self.local_hat) @ row_weights,
            )
            ratios.append(((samples @ hat) ** 2).sum(axis=1) / divisors)
        return np.array(ratios)

    def compute_cluster_ratios(self, y, groups, signs):
        """Return the ratios of the wild cluster bootstrap, with one sign per group."""
        indicator = (groups == np.unique(groups)[:, None]).astype(float)
        errors = compute_jackknife_errors(y, self.design, groups)
        samples = np.vstack([y, signs @ indicator * errors]) @ self.annihilator
        residuals = samples[0]
        within = residuals - (indicator @ residuals / indicator.sum(axis=1)) @ indicator
        variance = min(
            residuals @ residuals / self.residual_dof, within @ within / (len(y) - len(indicator))
        )
        ratios = []
        for hat in self.hats:
            group_fits = (samples * self.inflation)[:, None] * indicator @ hat
            divisors = (group_fits**2).sum(axis=(1, 2))
            floor = VARIANCE_FLOOR * variance * (hat @ hat).diagonal() @ self.inflation
            divisors[0] = max(divisors[0], floor)
            ratios.append(((samples @ hat) ** 2).sum(axis=1) / divisors)
        ratios = np.array(ratios)
        # A resample whose signs are all equal counts as a tie with the data.
        is_tie = np.append(True, np.ptp(signs, axis=1) == 0)
        return np.where(is_tie, ratios[:, :1], ratios)

    def compute_multiplier_ratios(self, y, normals):
        """Return the ratios of the Gaussian multiplier bootstrap, with a fixed HC2 divisor."""
        residuals = self.annihilator @ y
        errors = residuals * np.sqrt(self.inflation)
        samples = np.vstack([residuals, normals * errors])
        ratios = []
        for hat in self.hats:
            row_weights = (hat @ hat).diagonal()
            form = errors[:, None] * (hat @ hat) * errors
            # Sign flips leave the diagonal of the quadratic form constant, which lowers its spread.
            spread = math.sqrt(max(0.25, 1 - np.sum(form.diagonal() ** 2) / np.sum(form**2)))
            divisor = max(
                form.trace(),
                VARIANCE_FLOOR * residuals @ residuals / self.residual_dof * row_weights.sum(),
                *compute_skewness_terms(residuals, self.local_hat) * self.inflation @ row_weights,
            )
            squares = ((samples @ hat) ** 2).sum(axis=1)
            resampled = 1 + spread * (squares[1:] / form.trace() - 1)
            ratios.append(np.append(squares[0] / divisor, resampled))
        return np.array(ratios)
