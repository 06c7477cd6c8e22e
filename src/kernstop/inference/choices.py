"""The data-dependent selection of the family, dependence, noise model and calibration.

To add a noise model, subclass `Noise` and return an instance from `select_noise_model`. To add a
calibration, subclass `Calibration` or `Resampling` and return the class from `select_calibration`.
`uses_whole_path` is the method's attribute of that name.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, is_two_valued
from kernstop.inference.calibration.base import Calibration
from kernstop.inference.calibration.gaussian import Exact, NormalLimit
from kernstop.inference.calibration.gaussian_limit import GaussianLimit
from kernstop.inference.calibration.parametric import BernoulliBootstrap
from kernstop.inference.calibration.permutations import BinaryPermutations, Permutations
from kernstop.inference.calibration.robust import compute_influence_weights, compute_mallows_weights
from kernstop.inference.calibration.series import SeriesLikelihood
from kernstop.inference.calibration.wild_bootstrap import (
    BatchWildBootstrap,
    ClusterWildBootstrap,
    RowWildBootstrap,
)
from kernstop.inference.dataset import Dataset
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.kernel.features import BINS_PER_FEATURE
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.ar1 import TentativeSeries
from kernstop.inference.noise.timeseries.cosine_model import CosineModel
from kernstop.inference.noise.timeseries.dominant_effect import DominantEffectTest
from kernstop.inference.noise.timeseries.effect_terms import EffectTerms
from kernstop.inference.noise.timeseries.link_scale import LinkScale
from kernstop.inference.noise.timeseries.long_series import build_whitened_series
from kernstop.inference.noise.timeseries.series import MAX_WHITENED_ROWS, TrendSeries
from kernstop.inference.noise.timeseries.timeline import Timeline, count_distinct_values, is_grid
from kernstop.inference.noise.timeseries.two_series import build_two_series
from kernstop.inference.null.design import NullDesign
from kernstop.inference.null.events import is_integer_valued
from kernstop.inference.null.families import BINOMIAL, FAMILY_BY_NAME, Family
from kernstop.inference.null.fixed_effects import FixedEffects
from kernstop.inference.null.model import NullFit, NullModel
from kernstop.inference.settings import Settings
from kernstop.inference.units import Clusters, make_units

# With more independent units, the adaptive test replaces the wild bootstrap by its Gaussian limit.
# Heuristic: the two then have nearly the same size.
MAX_WILD_BOOTSTRAP_UNITS = 500
# With fewer expected events, the residuals can understate the variance by chance. At 50, a Poisson
# count studentised by its own root has size 0.013 at level 0.01.
MIN_EVENTS_FOR_SANDWICH = 50
# A fitted intercept equates the expected and observed counts, so the pooled variance is near the
# family's, and only discreteness matters. Heuristic: at 30 events, the second test costs power.
MIN_EVENTS_WITH_INTERCEPT = 10
# With more rows, a single stop flips batches of rows, for speed.
MAX_UNBATCHED_ROWS = 20_000
# With more rows, binned splines are faster than dense ones.
MAX_UNBINNED_ROWS = 5000
# Heuristic: the fewest distinct times from which autocorrelation is estimated.
MIN_TIMES = 10
# Heuristic: on a shorter fractional grid, allowing for autocorrelation costs most of the power.
MIN_GRID_ROWS = 50
# A grid within this range is interpreted as decimal years.
_YEAR_RANGE = (1500, 2500)


def normalise_inputs(data: Dataset, settings: Settings) -> tuple[Dataset, Settings]:
    """Drop constant weights and clusters of one row, so that equivalent inputs take one path."""
    weights = data.weights
    if weights is not None and weights.min() == weights.max():
        y = data.y if isinstance(data.y, np.ndarray) else data.y.data
        # Trials or an exposure are still needed to convert proportions or rates to counts.
        has_counts = settings.family in ("binomial", "poisson") and not is_integer_valued(y)
        if not (has_counts and is_integer_valued(y * weights[0])):
            data = replace(data, weights=None)
    if data.groups is not None and data.groups.max() + 1 == data.n:
        data = replace(data, groups=None)
        # Such groups still declare that the rows are independent.
        if settings.serial == "auto" and data.time is None:
            settings = replace(settings, serial=False)
    return data, settings


def select_families(y: Array, null: NullModel, settings: Settings) -> list[Family | None]:
    """Return the GLM family of each row of `y`, or None for least squares."""
    if settings.family != "auto":
        return [FAMILY_BY_NAME[settings.family]] * len(y)
    # A known σ, and every calibration but "resample", assume additive noise of equal variance.
    if not (null.polynomial.has_intercept and settings.is_robust and settings.sigma is None):
        return [None] * len(y)
    # Fixed effects alone give the same fit under every link, and least squares can absorb them.
    design = null.unweighted_design
    is_saturated = isinstance(design.absorbed, FixedEffects) and not len(design.basis)
    if is_saturated and null.data.offset is None:
        return [None] * len(y)
    return [BINOMIAL if is_binary else None for is_binary in is_two_valued(y)]


def select_bin_count(data: Dataset) -> int:
    """Return the number of bins of x per kernel feature.

    Adjusting for covariates, above all categorical ones, may leave only small differences in x.
    """
    if any(covariate.kind == "categorical" for covariate in data.covariates):
        return 64
    return 16 if data.covariates else BINS_PER_FEATURE


def should_bin_splines(data: Dataset, settings: Settings, uses_whole_path: bool) -> bool:
    """Bin the covariate splines of a large sample, unless each resample refits the null model."""
    has_few_groups = data.groups is not None and data.groups.max() < MAX_WILD_BOOTSTRAP_UNITS
    refits_null = has_few_groups or not uses_whole_path or not settings.is_robust
    return data.n > MAX_UNBINNED_ROWS and not refits_null


class DependenceAssumption(NamedTuple):
    """Whether the rows are treated as a time series."""

    times: Array | None = None  # of each row; None if rows or clusters are independent
    is_inferred: bool = False  # x is an evenly spaced grid, and the user declared no series
    is_tentative: bool = False  # that grid is more likely an experimental design than time
    is_short_grid: bool = False  # it is untied, and independent unless `ShortGrid` finds otherwise


def infer_dependence(
    data: Dataset, axes: Sequence[Axis], settings: Settings
) -> DependenceAssumption:
    """Find the rows' times from `data.time`, dates or an evenly spaced x, as `serial` allows."""
    is_declared = bool(settings.serial) and (data.time is not None or settings.serial != "auto")
    if not settings.is_robust and (is_declared or data.groups is not None):
        raise ValueError(
            "calibration must be 'resample' with groups or a series; got "
            f"{settings.calibration!r}, which assumes independent rows"
        )
    dates = data.date_index if data.date_column is None else axes[data.date_column].values
    if is_declared:
        times = next(values for values in (data.time, dates, axes[0].values) if values is not None)
        if data.groups is not None:
            raise ValueError(
                "pass time (or serial=True) or groups, not both: groups already allow any "
                "correlation within a group"
            )
        time_count = count_distinct_values(np.sort(times))
        if time_count < MIN_TIMES:
            raise ValueError(
                f"too few times: a series must have at least {MIN_TIMES}; got {time_count}"
            )
        dependence = DependenceAssumption(times)
    elif settings.serial and settings.is_robust and data.groups is None:
        dependence = _detect_series(data, axes, dates, settings)
    else:
        return DependenceAssumption()
    if data.by is None or dependence.times is None:
        return dependence
    # Each level of `by` is a separate series, so the levels get widely separated time ranges.
    return dependence._replace(times=dependence.times + 3 * np.ptp(dependence.times) * data.by)


def _detect_series(
    data: Dataset, axes: Sequence[Axis], dates: Array | None, settings: Settings
) -> DependenceAssumption:
    if dates is not None:
        return DependenceAssumption(
            dates if count_distinct_values(np.sort(dates)) >= MIN_TIMES else None
        )
    is_table = _is_table_of_aggregates(data, settings)
    if data.by is not None:
        x = axes[0].values
        largest_level = np.bincount(data.by).argmax()
        dependence = _classify_grid(
            Axis(x[data.by == largest_level], settings.scale), data.x_origin, is_table
        )
        return dependence._replace(
            times=None if dependence.times is None else x, is_short_grid=False
        )
    return (
        _classify_grid(axes[0], data.x_origin, is_table)
        if len(axes) == 1
        else DependenceAssumption()
    )


def _is_table_of_aggregates(data: Dataset, settings: Settings) -> bool:
    """Return whether the rows have counts, trials, an exposure or precision weights.

    A fitted model that assumes independent rows counts too.
    """
    if data.assumes_independence or data.freq_weights is not None:
        return True
    family = FAMILY_BY_NAME.get(settings.family)
    if data.offset is not None and family is not None and family.link_name == "log":
        return True
    # Equal precision weights are equivalent to none.
    return data.weights is not None and bool(
        np.ptp(data.weights) or (family is BINOMIAL and data.weights[0] > 1)
    )


def _classify_grid(axis: Axis, origin: float, is_table: bool) -> DependenceAssumption:
    """Treat a grid of distinct integers or years as a series, and any other grid as tentative.

    If `is_table`, integers other than years are classes, such as ages, with independent rows.
    """
    values = axis.sorted_values
    time_count = (
        count_distinct_values(values) if len(values) >= MIN_TIMES and is_grid(values) else 0
    )
    if time_count < MIN_TIMES:
        return DependenceAssumption()
    are_years = _YEAR_RANGE[0] <= origin + values[0] and origin + values[-1] <= _YEAR_RANGE[1]
    are_integers = (values == values.round()).all()
    if is_table and are_integers and not are_years:
        return DependenceAssumption(is_inferred=True)
    if time_count == len(values) and (are_years or are_integers):
        return DependenceAssumption(axis.values, is_inferred=True)
    times = axis.values if time_count >= MIN_GRID_ROWS else None
    is_short_grid = times is None and time_count == len(values) and not is_table
    return DependenceAssumption(
        times, is_inferred=True, is_tentative=True, is_short_grid=is_short_grid
    )


def select_noise_model(
    data: Dataset, design: NullDesign, dependence: DependenceAssumption, uses_whole_path: bool
) -> Noise:
    """Return the unfitted noise model. The rows of a series must be sorted by time."""
    if dependence.times is None:
        return Noise(make_units(data.groups, data.n))
    timeline = Timeline(dependence.times)
    # The effect of a column that trends with time is confounded with low-frequency noise.
    is_trending = [timeline.is_increasing_in_time(column) for column in data.x]

    def build_series() -> Noise:
        if is_trending == [True] and uses_whole_path and data.by is None:
            return TrendSeries(timeline.units, CosineModel(timeline, design.basis))
        if data.n > MAX_WHITENED_ROWS:
            raise ValueError(
                f"x has {data.n:,} rows; the limit for a series that must be whitened is "
                f"{MAX_WHITENED_ROWS:,}. Set serial=False if the rows are independent"
            )
        capped = any(is_trending) or data.by is not None
        if capped:
            return build_whitened_series(timeline, design.basis, capped=True)
        fits_scale = not np.isfinite(design.information)
        return build_two_series(timeline, design.basis, data.x, fits_scale=fits_scale)

    if dependence.is_tentative:
        return TentativeSeries.build(
            timeline, design.basis, build_series, is_single_series=data.by is None
        )
    return build_series()


def select_dominant_effect_test(
    null: NullModel, null_fit: NullFit, dependence: DependenceAssumption
) -> DominantEffectTest | None:
    """Return the test for an effect that a series' noise model would absorb, if it applies."""
    data = null.data
    # Its terms are main effects, and they are stored densely.
    if dependence.times is None or data.interactions_only or data.n > MAX_WHITENED_ROWS:
        return None
    timeline = Timeline(dependence.times)
    design = null_fit.design
    link_scale = None
    if null_fit.family is not None:
        ones = np.ones(data.n)
        link_scale = LinkScale(
            null_fit.family,
            null_fit.residuals * null_fit.response_scale[:, None] * null_fit.row_sd,
            ones if data.weights is None else data.weights,
            ones if design.sqrt_weights is None else design.sqrt_weights,
        )
        design = null.unweighted_design
    terms = EffectTerms(timeline, data.x, data.by, design.sqrt_weights)
    capped = data.by is not None or any(map(timeline.is_increasing_in_time, data.x))
    return DominantEffectTest(timeline, design.basis, terms, capped=capped, link_scale=link_scale)


def select_weights(
    null: NullModel,
    design: NullDesign,
    noise: Noise,
    dependence: DependenceAssumption,
    settings: Settings,
) -> Array | None:
    """Return Mallows weights for high-leverage units, or None if they do not apply."""
    is_unclustered_series = dependence.times is not None and not isinstance(noise.units, Clusters)
    if not settings.is_robust or is_unclustered_series:
        return None
    return compute_mallows_weights(null.build_continuous_basis(design), noise.units)


def select_influence_weights(null_fit: NullFit, settings: Settings) -> Array | None:
    """Return weights for the rows that a GLM extrapolates to, or None if they do not apply."""
    design = null_fit.design
    # Without a fitted slope, an improbable outcome may be the only evidence against the null.
    can_extrapolate = np.isfinite(design.information) and design.term_count > 1
    if not (settings.is_robust and can_extrapolate) or design.sqrt_weights is None:
        return None
    return compute_influence_weights(design.sqrt_weights, null_fit.residuals[0])


def select_calibration(
    null: NullModel, null_fit: NullFit, noise: Noise, settings: Settings, uses_whole_path: bool
) -> type[Calibration]:
    """Return the calibration of responses with this null fit and this fitted noise model."""
    if settings.calibration == "permutation":
        return Permutations
    if settings.calibration == "exact":
        return Exact
    if settings.calibration == "normal":
        return NormalLimit
    if isinstance(noise, TrendSeries):
        return SeriesLikelihood
    is_clustered = isinstance(noise.units, Clusters)
    is_asymptotic = uses_whole_path and noise.units.count > MAX_WILD_BOOTSTRAP_UNITS
    if null_fit.is_bernoulli and type(noise) is Noise and not is_clustered:
        return BinaryPermutations if null.is_constant and not is_asymptotic else BernoulliBootstrap
    if is_asymptotic:
        return GaussianLimit
    if is_clustered:
        return ClusterWildBootstrap
    if null.data.n > MAX_UNBATCHED_ROWS and not null_fit.design.absorbed:
        return BatchWildBootstrap
    return RowWildBootstrap


def needs_family_test(
    null: NullModel, null_fit: NullFit, calibration_type: type[Calibration], settings: Settings
) -> bool:
    """Return whether events are too few to show that the variance is below the family's own.

    The p-value is then at least that of `FamilyBootstrap`, which assumes independent rows.
    """
    events, sqrt_weights = null_fit.design.events, null_fit.design.sqrt_weights
    if events is None or sqrt_weights is None:
        return False
    if calibration_type.knows_variance or not settings.is_robust:
        return False
    has_intercept = null.polynomial.has_intercept
    min_events = MIN_EVENTS_WITH_INTERCEPT if has_intercept else MIN_EVENTS_FOR_SANDWICH
    return events.compute_squared_skewness(sqrt_weights) > 1 / min_events
