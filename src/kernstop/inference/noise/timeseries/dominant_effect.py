"""Evidence for an effect so large that a noise model fitted under the null would absorb it.

A large level shift has the spectrum of a random walk. So a sparse effect is fitted together with
its own noise, and a penalised likelihood ratio compares that with noise alone. Its reciprocal is an
approximate bound on the p-value, as in universal inference (Wasserman, Ramdas and Balakrishnan,
2020). Innovations may be heavy-tailed, so that one jump of a random walk is weak evidence. Their
scale may vary with x, so that a run of rows with a high variance is weak evidence too.
"""

from math import lgamma, log, pi
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.timeseries.effect_terms import EffectTerms, Term
from kernstop.inference.noise.timeseries.likelihood import compute_reml_loglikelihood
from kernstop.inference.noise.timeseries.link_scale import LinkScale
from kernstop.inference.noise.timeseries.process_family import MIN_RESIDUAL_DOF, ProcessFamily
from kernstop.inference.noise.timeseries.timeline import Timeline, whiten_ar1
from kernstop.inference.noise.timeseries.volatility import (
    COEFFICIENT_PENALTY,
    Volatility,
    fit_volatility,
    select_scale_basis,
)
from kernstop.inference.noise.timeseries.whitening import Whitener
from kernstop.inference.tolerances import TINY_FLOAT64

# An effect is dominant if it explains this fraction of the null residuals' variance. To resemble
# persistent noise, it must also give them about that lag-1 autocorrelation. Heuristic.
MIN_EXPLAINED_FRACTION = 0.3
# A series that repeats more than this fraction of its values is not tested. The likelihood does not
# describe the runs of a binary, rounded or rarely revised y, and would take them for level shifts.
MAX_REPEAT_FRACTION = 0.5
# An effect that leaves less than this fraction of the variance leaves only rounding error.
EXACT_FIT_FRACTION = 1e-20
# Below this bound, the noise model is fitted without the effect. Heuristic.
REFIT_PVALUE = 1e-4
# The AR(1) coefficients with which the number of terms is selected.
SCREENING_RHOS = (0.0, 0.4, 0.7, 0.9, 0.99)
# The log penalties for selecting the alternative's noise process. A level shift in persistent noise
# resembles a heavy-tailed innovation. Tuned on random walks with t₃ steps at n = 45.
PROCESS_PENALTY = 2.0
PERSISTENT_PROCESS_PENALTY = 5.0
# The penalty for white noise falls with the residual degrees of freedom, as a persistent null then
# rarely leaves white residuals. Tuned on eight null processes at n = 15, 30 and 45.
WHITE_NOISE_DOFS = (13, 28)
WHITE_NOISE_PENALTIES = (0.7, -2.0)
# The degrees of freedom of the Student t innovations that compete with Gaussian ones.
TAIL_DOFS = (2, 5)
# The scales of those innovations, relative to their root mean square. The alternative's are
# limited, so that it gains nothing from innovations that are mostly zero.
NULL_SCALES = 0.85 ** np.arange(1, 60)
ALTERNATIVE_SCALES = NULL_SCALES[:7]
WHITE_NOISE_INDEX = 0  # among the candidates of a `ProcessFamily`


class DominantEffects(NamedTuple):
    """The evidence for each response, and the residuals from which to estimate its noise."""

    pvalue_bounds: Array  # (n_responses,); 1 without evidence
    noise_residuals: Array  # (n_responses, n)


class _WeightedWhitener(Whitener):
    """A whitener that multiplies the innovations by `weights`, whose geometric mean is 1."""

    weights: Array | float = 1.0

    def __call__(self, values: Array) -> Array:
        whitened = super().__call__(values)
        return np.multiply(whitened, self.weights, out=whitened)


class _ShortlistedFamily(ProcessFamily):
    """Each response has its own design here, so no exact likelihood can be shared."""

    shortlist_budget = 300
    innovation_weights: Array | float = 1.0

    @property
    def random_walk_index(self) -> int:
        """The AR(1) candidate with the largest ρ. The shortlist can miss it in volatile noise."""
        rhos = [p.rho if p.second_rho == p.white_variance == 0 else 0 for p in self.processes]
        return int(np.argmax(rhos))

    def build_whitener(self, index: int) -> Whitener:
        whitener = _WeightedWhitener(self.invertible[index].factors, self.timeline.gaps)
        whitener.weights = self.innovation_weights
        return whitener


class DominantEffectTest:
    """The likelihood ratio test of a sparse effect in a series.

    `null` and `capped` are as in `ProcessFamily`. `terms` are the candidate terms of the effect.
    With `link_scale`, the effect is fitted on that scale, and `null` and `terms` are unweighted.
    """

    def __init__(
        self,
        timeline: Timeline,
        null: Array,
        terms: EffectTerms,
        *,
        capped: bool,
        link_scale: LinkScale | None = None,
    ) -> None:
        self.timeline = timeline
        self.null = timeline.aggregate_null_basis(null)
        self.terms = terms
        self.capped = capped
        self.link_scale = link_scale

    def run(self, y: Array, residuals: Array) -> DominantEffects:
        """Test each row of `y`, given its null `residuals`. Both have shape (n_responses, n)."""
        is_repeat = np.diff(self.timeline.average_by_time(y)) == 0
        is_continuous = is_repeat.mean(axis=1) <= MAX_REPEAT_FRACTION
        means = project_off(self.null, self.timeline.average_by_time(residuals))
        lagged_products = np.vecdot(means[:, 1:], means[:, :-1])
        is_persistent = lagged_products > MIN_EXPLAINED_FRACTION * np.vecdot(means, means)
        bounds = np.ones(len(means))
        noise_residuals = residuals
        for index in np.flatnonzero(is_persistent & is_continuous).tolist():
            series = means[index]
            if self.link_scale is not None:
                series = self.link_scale.compute_residuals(self.timeline, y[index], index)
                series = project_off(self.null, series[None])[0]
            series = series / np.linalg.norm(series)
            terms = self._select_terms(series)
            if not terms:
                continue
            bounds[index] = np.exp(-np.clip(self._compute_log_ratio(series, terms), 0, 700))
            if bounds[index] <= REFIT_PVALUE:
                effect = self._fit_effect(residuals[index], terms)
                groups = self.timeline.groups
                if noise_residuals is residuals:
                    noise_residuals = residuals.copy()
                noise_residuals[index] -= effect if groups is None else effect[groups]
        return DominantEffects(bounds, noise_residuals)

    def _fit_effect(self, residuals: Array, terms: list[Term]) -> Array:
        """Return the least-squares fit of `terms` to the means by time of `residuals`, (n,)."""
        basis = np.vstack([term.basis for term in terms])
        if self.link_scale is not None:
            sqrt_weights = self.timeline.average_by_time(self.link_scale.sqrt_working_weights)
            null = orthonormalise(self.null * sqrt_weights)
            basis = orthonormalise(project_off(null, basis * sqrt_weights))
        return self.timeline.average_by_time(residuals) @ basis.T @ basis

    def _select_terms(self, series: Array) -> list[Term]:
        """Return the leading terms of forward selection that fit best under AR(1) noise.

        The list is empty if none improve on the null model. `series` has norm 1.
        """
        terms = self.terms.select_forward(series, self.null, MIN_RESIDUAL_DOF)
        if not terms:
            return []
        basis = np.vstack([term.basis for term in terms])
        remainder = project_off(basis, series[None])[0]
        if remainder @ remainder > 1 - MIN_EXPLAINED_FRACTION:
            return []
        rows = np.vstack([self.null, basis, series])
        null_count, dof = len(self.null), len(series) - len(self.null)
        sizes = np.cumsum([0, *(len(term.basis) for term in terms)])
        scores = np.full(len(sizes), -np.inf)
        for rho in SCREENING_RHOS:
            factor = np.linalg.qr(whiten_ar1(rows, rho).T, mode="r")
            rss = np.cumsum(factor[::-1, -1] ** 2)[::-1][null_count + sizes]
            null_logdet = 2 * np.log(np.abs(factor.diagonal()[:null_count])).sum()
            null_score = compute_reml_loglikelihood(rss[0], log(1 - rho**2) - null_logdet, dof)
            scores = np.maximum(scores, null_score + _compute_log_bayes_factors(rss, sizes, dof))
        scores[1:] -= np.cumsum([term.penalty for term in terms])
        return terms[: scores.argmax()]

    def _compute_log_ratio(self, series: Array, terms: list[Term]) -> float:
        """Return the penalised log likelihood ratio, with the best process and scale on each side.

        The alternative's residuals select the scale's basis, so an effect in constant noise is
        rarely mistaken for variance. Its coefficients maximise the null likelihood.
        """
        designs = (
            orthonormalise(np.vstack([self.null, *(term.nuisance for term in terms)])),
            np.vstack([self.null, *(term.basis for term in terms)]),
        )
        penalty = sum(term.penalty for term in terms)
        scores, whiten = self._compute_scores(series, designs, Volatility())
        log_ratio = scores[1] - scores[0]
        if log_ratio > penalty:
            basis = select_scale_basis(whiten, designs[1], series, self.terms.columns)
            if basis is not None:
                volatility = fit_volatility(whiten, designs[0], series, basis)
                scaled_scores, _ = self._compute_scores(series, designs, volatility)
                scores = np.maximum(scores, scaled_scores - COEFFICIENT_PENALTY * len(basis))
                log_ratio = min(log_ratio, scores[1] - scores[0])
        return float(log_ratio - penalty)

    def _compute_scores(
        self, series: Array, designs: tuple[Array, Array], volatility: Volatility
    ) -> tuple[Array, Whitener]:
        """Return the log likelihoods of both `designs`, and the whitener of the second.

        `designs` holds the orthonormal bases of the null and of the alternative.
        """
        null, alternative = (self._build_family(design, volatility) for design in designs)
        rows = series[None] * volatility.series_weights
        index = int(alternative.select_candidates(project_off(alternative.null, rows))[0])
        null_index = int(null.select_candidates(project_off(null.null, rows))[0])
        null_score = max(
            null.compute_loglikelihood(candidate, rows)[0]
            + null.dof * _compute_tail_gain(null.compute_innovations(candidate, rows), NULL_SCALES)
            for candidate in {index, null_index, null.random_walk_index}
        )
        sizes = np.array([0, null.dof - alternative.dof])
        scores = []
        for candidate in {WHITE_NOISE_INDEX, index}:
            innovations = np.vstack(
                [family.compute_innovations(candidate, rows) for family in (null, alternative)]
            )
            rss = np.vecdot(innovations, innovations)
            scores.append(
                null.compute_loglikelihood(candidate, rows)[0]
                + _compute_log_bayes_factors(rss, sizes, null.dof)[1]
                + alternative.dof * _compute_tail_gain(innovations[1], ALTERNATIVE_SCALES)
                - _get_process_penalty(alternative, candidate)
            )
        # REML depends on the design's normalisation, which `_build_family` changes.
        jacobian = np.linalg.slogdet(designs[0] * volatility.series_weights @ null.null.T).logabsdet
        return np.array([null_score, max(scores)]) - jacobian, alternative.build_whitener(index)

    def _build_family(self, design: Array, volatility: Volatility) -> _ShortlistedFamily:
        basis = orthonormalise(design * volatility.series_weights)
        family = _ShortlistedFamily(self.timeline.distinct, basis, capped=self.capped)
        family.innovation_weights = volatility.innovation_weights
        return family


def _get_process_penalty(family: ProcessFamily, index: int) -> float:
    """Return the log penalty for the alternative whose noise is candidate `index` of `family`."""
    if index == WHITE_NOISE_INDEX:
        return float(np.interp(family.dof, WHITE_NOISE_DOFS, WHITE_NOISE_PENALTIES))
    return PERSISTENT_PROCESS_PENALTY if family[index].is_persistent else PROCESS_PENALTY


def _compute_log_bayes_factors(rss: Array, sizes: Array, dof: int) -> Array:
    """Compare nested models with the first, by Zellner's g-prior at its empirical Bayes g.

    Model i has `sizes[i]` more terms than the first, which has `dof` residual degrees of freedom.
    """
    unexplained = np.maximum(rss / rss[0], EXACT_FIT_FRACTION)
    f_statistics = (1 / unexplained - 1) * (dof - sizes) / np.maximum(sizes, 1)
    g = np.maximum(f_statistics - 1, 0)
    return ((dof - sizes) * np.log1p(g) - dof * np.log1p(g * unexplained)) / 2


def _compute_tail_gain(innovations: Array, scales: Array) -> float:
    """Return the most that Student t `innovations` add to the mean Gaussian log likelihood."""
    squares = innovations**2 / (np.mean(innovations**2) + TINY_FLOAT64)
    gain = 0.0
    for dof in TAIL_DOFS:
        constant = lgamma((dof + 1) / 2) - lgamma(dof / 2) - log(dof * pi) / 2
        previous = -np.inf
        for scale in scales.tolist():
            mean_log = np.log1p(squares / (dof * scale**2)).mean()
            current = constant - log(scale) - (dof + 1) / 2 * mean_log
            if current < previous:  # the likelihood is unimodal in the scale
                break
            previous = current
        gain = max(gain, previous + (log(2 * pi) + 1) / 2)
    return gain
