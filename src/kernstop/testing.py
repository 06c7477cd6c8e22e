"""Assertions about a statistical test, for use in a test suite."""

from typing import Any

from kernstop.study.api import make_study, run_study
from kernstop.study.errors import ConfigError
from kernstop.study.results.size_check import (
    SizeCheck,
    SizeCheckError,
    build_size_criterion,
    check_size,
)

__all__ = ["SizeCheck", "SizeCheckError", "assert_size"]

_DEFAULT_N = 100
_DEFAULT_REPLICATIONS = 2000  # One cell then detects a size of 0.065 at level 0.05.
# The keys of `run_study` that `assert_size` sets, and the parameters that replace them.
_REPLACED_KEYS = {"check_size": "two_sided", "size_tolerance": "tolerance"}


def assert_size(
    method: Any, *, tolerance: float = 0.0, two_sided: bool = False, **study_keys: Any
) -> SizeCheck:
    """Assert that a test rejects a true null hypothesis no more often than its level.

    Each scenario, method and n gets an exact binomial test, with a family-wise false-alarm rate
    of at most 2%. The seed is fixed, so the outcome changes only with the method or the settings.

    Parameters
    ----------
    method : str, object, list or dict
        Anything that `run_study` takes as `method`, such as a function `(x, y, rng)` that
        returns a p-value.
    tolerance : float, default 0
        The distance from the level within which a true size is acceptable. Monte Carlo error is
        allowed for separately.
    two_sided : bool, default False
        Whether a size that is too small also fails.
    **study_keys
        Keys of `run_study`. Here the defaults are `c=0`, `n_jobs=1`, `n=100` unless an
        `experiment` is given, and 2,000 `replications`, or more if the check needs them.

    Returns
    -------
    SizeCheck
        Its text states the sizes, the false-alarm rate and the least detectable excess.

    Raises
    ------
    SizeCheckError
        An `AssertionError`, if a size is wrong or any replication fails.
    ValueError
        If a setting is invalid, or `replications` is too small to detect a size that is one
        level above the acceptable ones. This is raised before any simulation.

    Examples
    --------
    >>> from kernstop.testing import assert_size
    >>> check = assert_size(lambda x, y, rng: rng.random(), replications=500)
    >>> round(check.criterion.detectable_excess, 3)
    0.031
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    for key, parameter in _REPLACED_KEYS.items():
        if key in study_keys:
            raise ConfigError(f"assert_size takes {parameter}, not {key}; got {study_keys[key]!r}")
    if study_keys.get("replay"):
        raise ConfigError(f"replay must be None in assert_size; got {study_keys['replay']!r}")
    if two_sided not in (False, True):
        raise ConfigError(f"two_sided must be True or False; got {two_sided!r}")
    keys = {
        "method": method,
        **({} if "experiment" in study_keys else {"n": _DEFAULT_N}),
        "c": 0,
        "replications": _DEFAULT_REPLICATIONS,
        "n_jobs": 1,
        **study_keys,
        "check_size": "two_sided" if two_sided else True,
        "size_tolerance": tolerance,
    }
    if "replications" not in study_keys:
        count = build_size_criterion(make_study(**keys)).find_enough_replications()
        keys["replications"] = count or _DEFAULT_REPLICATIONS
    try:
        results = run_study(**keys)
    except SizeCheckError as error:
        raise error.with_traceback(None) from None  # The frames of the study are irrelevant.
    return check_size(results)
