"""The size check behind `check_size` and `kernstop.testing.assert_size`.

Each cell (scenario, method, n) gets an exact binomial test of its rejection count at c = 0. A
Bonferroni correction bounds the family-wise false-alarm rate, although methods share their data.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

lazy from scipy.special import betainc, betaincinv

from kernstop.study.config.settings import MAX_REPLICATIONS, Study
from kernstop.study.errors import ConfigError
lazy from kernstop.study.results.study_results import StudyResults

MAX_FALSE_ALARM_RATE = 0.02  # the same as that of the summary's `oversized`
DETECTION_PROBABILITY = 0.8
# Every count with at most two significant digits, in ascending order.
_ROUND_COUNTS = sorted({digits * 10**exponent for digits in range(1, 100) for exponent in range(7)})


@dataclass(frozen=True)
class SizeCriterion:
    """The rejection counts that a cell may have, and the error rates of that decision."""

    level: float
    tolerance: float
    two_sided: bool
    cell_count: int
    replications: int

    @property
    def max_rejections(self) -> int:
        """The largest count that passes."""
        return bisect_left(
            range(1, self.replications + 1),
            True,
            key=lambda count: self._compute_upper_tail(count) <= self._tail_level,
        )

    @property
    def min_rejections(self) -> int:
        """The smallest count that passes."""
        if not self.two_sided:
            return 0
        return bisect_left(
            range(self.replications),
            True,
            key=lambda count: self._compute_lower_tail(count) > self._tail_level,
        )

    @property
    def false_alarm_rate(self) -> float:
        """An upper bound on the probability of failing when every true size is acceptable."""
        upper_tail = self._compute_upper_tail(self.max_rejections + 1)
        return self.cell_count * (upper_tail + self._compute_lower_tail(self.min_rejections - 1))

    @property
    def detectable_excess(self) -> float:
        """The least size − level that fails with `DETECTION_PROBABILITY`, or infinity."""
        count = self.max_rejections
        if count == self.replications:
            return math.inf
        size = betaincinv(count + 1, self.replications - count, DETECTION_PROBABILITY)
        return float(size) - self.level

    @property
    def detectable_deficit(self) -> float:
        """The least level − size that fails with `DETECTION_PROBABILITY`, or infinity."""
        count = self.min_rejections
        if count == 0:
            return math.inf
        size = betaincinv(count, self.replications - count + 1, 1 - DETECTION_PROBABILITY)
        return self.level - float(size)

    @property
    def required_sizes(self) -> tuple[float, float]:
        """The low and high sizes that must be detectable: level/2 and 2·level at tolerance 0."""
        max_size = self.level + self.tolerance
        return (self.level - self.tolerance) / 2, min(max_size + self.level, (1 + max_size) / 2)

    @property
    def has_enough_replications(self) -> bool:
        low, high = self.required_sizes
        detects_low = not self.two_sided or self.level - self.detectable_deficit >= low
        return detects_low and self.level + self.detectable_excess <= high

    def find_enough_replications(self) -> int | None:
        """Return the least round count from `replications` that is enough, if one is allowed."""
        for count in _ROUND_COUNTS:
            candidate = replace(self, replications=count)
            if self.replications <= count <= MAX_REPLICATIONS and candidate.has_enough_replications:
                return count
        return None

    @property
    def _tail_level(self) -> float:
        return MAX_FALSE_ALARM_RATE / (self.cell_count * (2 if self.two_sided else 1))

    def _compute_upper_tail(self, count: int) -> float:
        """Return P(rejections ≥ `count`) at the largest acceptable size."""
        if count > self.replications:
            return 0.0
        return float(betainc(count, self.replications - count + 1, self.level + self.tolerance))

    def _compute_lower_tail(self, count: int) -> float:
        """Return P(rejections ≤ `count`) at the smallest acceptable size."""
        if count < 0:
            return 0.0
        min_size = self.level - self.tolerance
        return float(betainc(self.replications - count, count + 1, 1 - min_size))

    def __str__(self) -> str:
        accepted = f"at most {self.level + self.tolerance:g}"
        counts = f"more than {self.max_rejections:,}"
        detected = _format_size(self.level, self.detectable_excess)
        if self.two_sided:
            accepted = f"{self.level:g}" + (f" ± {self.tolerance:g}" if self.tolerance else "")
            counts += f" or fewer than {self.min_rejections:,}"
            detected += f" or {_format_size(self.level, -self.detectable_deficit)}"
        cells = "1 cell" if self.cell_count == 1 else f"{self.cell_count:,} cells"
        return (
            f"A cell fails with {counts} rejections in {self.replications:,} replications.\n"
            f"False-alarm rate: at most {math.ceil(self.false_alarm_rate * 1e4) / 1e4:.2%} over "
            f"{cells}, if each true size is {accepted}.\n"
            f"Detects with probability {DETECTION_PROBABILITY:.0%}: a size of {detected}."
        )


@dataclass(frozen=True, repr=False)
class SizeCheck:
    """The outcome of a size check, whose text is the full report.

    Attributes
    ----------
    criterion : SizeCriterion
        Its `false_alarm_rate`, `detectable_excess` and `detectable_deficit` describe the check.
    violations : list of str
        Each reason why the check failed.
    results : StudyResults
        The study that was checked.
    """

    criterion: SizeCriterion
    violations: list[str]
    results: StudyResults = field(compare=False)

    def __repr__(self) -> str:
        verdict = f"Size check at level {self.criterion.level:g}"
        if self.violations:
            lines = [f"{verdict} failed:", *(f"  {violation}" for violation in self.violations)]
        else:
            sizes = self.results.summary.query("c == 0")["rate"]
            extremes = dict.fromkeys(f"{size:.4g}" for size in (sizes.min(), sizes.max()))
            lines = [f"{verdict} passed: the size is {' to '.join(extremes)}."]
        mismatches = self.results.config.get("sigma_mismatch", {})
        notes = [f"{name}: {text}" if name else text for name, text in mismatches.items()]
        return "\n".join([*lines, str(self.criterion), *notes])


class SizeCheckError(AssertionError):
    """A size check failed. The attribute `check` is its `SizeCheck`."""

    def __init__(self, check: SizeCheck) -> None:
        super().__init__(check)
        self.check = check


def build_size_criterion(study: Study) -> SizeCriterion:
    """Return the criterion for `study`, whether or not it has enough replications."""
    two_sided = study.check_size == "two_sided"
    if 0 not in study.c:
        raise ConfigError(f"c must include 0 for the size check; got {study.c}")
    if study.solve:  # The search chooses its cells from the data, so their count is unknown.
        raise ConfigError(f"solve must be null for the size check; got {study.solve!r}")
    max_tolerance = min(study.level, 1 - study.level) if two_sided else 1 - study.level
    if study.size_tolerance >= max_tolerance:
        raise ConfigError(
            f"size_tolerance must be below {max_tolerance:g} for this check at level "
            f"{study.level:g}; got {study.size_tolerance:g}"
        )
    cell_count = len(study.get_scenario_labels()) * len(study.method) * len(study.n)
    return _create_criterion(vars(study), cell_count)


def _create_criterion(config: Mapping[str, Any], cell_count: int) -> SizeCriterion:
    two_sided = config["check_size"] == "two_sided"
    return SizeCriterion(
        config["level"], config["size_tolerance"], two_sided, cell_count, config["replications"]
    )


def validate_size_check(study: Study, overridden_keys: Container[str]) -> None:
    """Raise a `ConfigError` if the size check of `study` could not detect a wrong size."""
    if not study.check_size:
        if "size_tolerance" in overridden_keys:
            raise ConfigError(
                f"size_tolerance={study.size_tolerance:g} would have no effect without check_size"
            )
        return
    criterion = build_size_criterion(study)
    if criterion.has_enough_replications:
        return
    low, high = criterion.required_sizes
    sizes = f"{low:g} or {high:g}" if criterion.two_sided else f"{high:g}"
    count = criterion.find_enough_replications()
    remedy = f"such as {count}" if count else f"which is over the limit of {MAX_REPLICATIONS:,}"
    raise ConfigError(
        f"replications must be enough for the size check to detect a size of {sizes} at level "
        f"{study.level:g}, {remedy}; got {study.replications}"
    )


def check_size(results: StudyResults) -> SizeCheck:
    """Compare `results` with the criterion that their config sets.

    Any failed replication is a violation: a method that fails only where it would reject can
    have any size on the others.
    """
    cells = results.summary.query("c == 0").to_dict("records")
    criterion = _create_criterion(results.config, len(cells))
    min_rejections, max_rejections = criterion.min_rejections, criterion.max_rejections
    violations = []
    for cell in cells:
        name = " ".join(filter(None, [cell["method"], cell.get("scenario"), f"n={cell['n']}"]))
        if cell["failures"]:
            violations.append(
                f"{name}: size is not measurable, as {cell['failures']:,} of "
                f"{criterion.replications:,} replications failed"
            )
            continue
        rejections = round(cell["rate"] * cell["replications"])
        if not min_rejections <= rejections <= max_rejections:
            violations.append(
                f"{name}: size {cell['rate']:.4g} (standard error {cell['se']:.2g}) is too "
                f"{'large' if rejections > max_rejections else 'small'}"
            )
    violations += [
        f"{failure.method} failed on {failure.failures:,} tests with {failure.message}\n"
        f"    replay one with: {failure.replay}"
        for failure in results.failures.itertuples()
    ]
    return SizeCheck(criterion, violations, results)


def _format_size(level: float, difference: float) -> str:
    kind = "excess" if difference > 0 else "deficit"
    return f"{level + difference:.3g} ({kind} {abs(difference):.3g})"
