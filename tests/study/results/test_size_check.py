import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import binom

from kernstop import run_study
from kernstop.cli.run import main
from kernstop.study.results.size_check import SizeCriterion
from kernstop.testing import SizeCheckError, assert_size

QUICK = {"n": 10, "replications": 300}


def draw_uniform_pvalue(x, y, rng):
    return rng.random()


def draw_liberal_pvalue(x, y, rng):
    return rng.random() / 3


def never_reject(x, y, rng):
    return 1.0


def raise_error(x, y, rng):
    raise ArithmeticError("singular")


def fail_instead_of_rejecting(x, y, rng):
    pvalue = draw_liberal_pvalue(x, y, rng)
    return math.nan if pvalue < 0.03 else pvalue


def fail_under_alternative(x, y, rng):
    return math.nan if y.mean() > 5 else rng.random()


def exit_on_call(x, y, rng):
    pytest.exit("a replication ran although the settings are invalid", 1)


@pytest.mark.parametrize(
    "arguments",
    [
        (0.05, 0, False, 1, 2000),
        (0.05, 0, False, 40, 500),
        (0.05, 0, True, 1, 2000),
        (0.01, 0.002, True, 6, 20_000),
        (0.5, 0.1, False, 3, 100),
    ],
)
def test_criterion_matches_binomial_distribution(arguments):
    level, tolerance, two_sided, cell_count, trials = arguments
    criterion = SizeCriterion(*arguments)
    low, high = criterion.min_rejections, criterion.max_rejections
    tail_level = 0.02 / cell_count / (1 + two_sided)
    assert high == binom.isf(tail_level, trials, level + tolerance)
    assert low == (binom.ppf(tail_level, trials, level - tolerance) if two_sided else 0)
    tails = binom.sf(high, trials, level + tolerance), binom.cdf(low - 1, trials, level - tolerance)
    assert criterion.false_alarm_rate == pytest.approx(cell_count * sum(tails))
    assert criterion.false_alarm_rate <= 0.02
    assert binom.sf(high, trials, level + criterion.detectable_excess) == pytest.approx(0.8)
    if two_sided:
        size = level - criterion.detectable_deficit
        assert binom.cdf(low - 1, trials, size) == pytest.approx(0.8)
    assert criterion.has_enough_replications


@pytest.mark.slow
@pytest.mark.parametrize("rejection_offset", [-1, 0, 1])
@pytest.mark.parametrize("limit", ["min_rejections", "max_rejections"])
def test_decision_changes_exactly_at_the_stated_counts(limit, rejection_offset):
    criterion = SizeCriterion(0.3, 0, True, 1, 120)
    rejection_count = getattr(criterion, limit) + rejection_offset
    keys = {"n": 10, "level": 0.3, "replications": 120}
    pvalues = run_study(method=draw_uniform_pvalue, c=0, n_jobs=1, **keys).replications["pvalue"]
    threshold = np.sort(pvalues)[rejection_count - 1 : rejection_count + 1].mean()
    try:
        assert_size(lambda x, y, rng: float(rng.random() > threshold), two_sided=True, **keys)
        passed = True
    except SizeCheckError:
        passed = False
    assert passed == (criterion.min_rejections <= rejection_count <= criterion.max_rejections)


def test_passing_check_states_its_error_rates():
    check = assert_size(draw_uniform_pvalue, scenarios=[{"noise": ["gaussian", "t3"]}], **QUICK)
    assert check.criterion == SizeCriterion(0.05, 0, False, 2, 300)
    assert "passed" in str(check)
    assert "% over 2 cells" in str(check)
    assert f"excess {check.criterion.detectable_excess:.3g}" in str(check)


@pytest.mark.parametrize(
    ("method", "keys", "message"),
    [
        (draw_liberal_pvalue, {}, "too large"),
        (never_reject, {"two_sided": True, "replications": 800}, "too small"),
        (raise_error, {}, "not measurable, as 300 of 300 .*\n.*singular\n.*replay"),
        (fail_instead_of_rejecting, {}, "not measurable"),
        (fail_under_alternative, {"c": [0, 1000]}, "failed on [0-9]+ tests"),
    ],
)
def test_check_fails(method, keys, message):
    with pytest.raises(AssertionError, match=message) as error:
        assert_size(method, **QUICK | keys)
    assert "False-alarm rate" in str(error.value)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_small_size_passes_a_one_sided_check():
    assert_size(never_reject, **QUICK)


def test_tolerance_accepts_a_known_excess():
    assert_size(draw_liberal_pvalue, tolerance=0.1, n=10, replications=600)


@pytest.mark.slow
def test_default_replications_grow_for_a_small_level():
    assert assert_size(never_reject, n=10, level=0.005).criterion.replications > 2000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replications": 100}, "replications must be enough .* such as 2[0-9]0; got 100"),
        ({"replications": 1}, "replications must be enough"),
        ({"replications": 300, "two_sided": True}, "a size of 0.025 or 0.1"),
        ({"level": 1e-9}, "over the limit"),
        ({"c": 1}, r"c must include 0 .*; got \[1.0\]"),
        ({"tolerance": -0.01}, "tolerance must be .*; got -0.01"),
        ({"tolerance": 0.05, "two_sided": True}, "tolerance must be below 0.05"),
        ({"two_sided": "no"}, "two_sided must be True or False; got 'no'"),
        ({"check_size": False}, "takes two_sided, not check_size"),
        ({"replay": "exit_on_call:100:0:0"}, "replay must be None"),
        ({"shard": "1/2"}, "check_size needs all replications"),
        ({"solve": "c", "c": [0, 1]}, "solve must be null"),
    ],
)
def test_invalid_check_is_refused_before_any_replication(keys, message):
    with pytest.raises(ValueError, match=message):
        assert_size(exit_on_call, **keys)


def test_run_study_raises_with_check_size_and_otherwise_warns():
    keys = {"method": raise_error, "c": 0, "n_jobs": 1, **QUICK}
    with pytest.raises(SizeCheckError, match="not measurable"):
        run_study(check_size=True, **keys)
    with pytest.warns(UserWarning, match="raise_error failed on 300 tests") as records:
        run_study(**keys)
    assert records[0].filename == __file__


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("check_size=true replications=100", "replications must be enough"),
        ("check_size=yes", "check_size must be"),
        ("size_tolerance=0.01", "no effect without check_size"),
        ("check_size=true shard=1/2", "check_size needs all replications"),
        ("solve=n shard=1/2", "solve needs all replications"),
    ],
)
def test_command_refuses_invalid_check(argument, message, tmp_path, capsys):
    assert main([*argument.split(), f"out={tmp_path / 'run'}"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_check_size_sets_the_exit_status(tmp_path, capsys):
    arguments = ["method=theory_es", "sigma=0.7", "n=20", "c=0", "n_jobs=1", f"out={tmp_path}"]
    assert main([*arguments, "replications=300", "check_size=true"]) == 1
    assert "is too large" in capsys.readouterr().err
    assert (tmp_path / "summary.csv").exists()


@pytest.mark.slow
def test_testing_is_a_lazy_attribute_of_the_package():
    code = "import kernstop, sys; assert 'hydra' not in sys.modules; kernstop.testing.assert_size"
    subprocess.run([sys.executable, "-c", code], check=True)
