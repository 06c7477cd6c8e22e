import numpy as np
import pytest
from helpers import is_within_error

from kernstop import NoteKind, check_predictions, kernel_test


def test_pvalue_of_zero_events_is_near_binomial_probability():
    rng = np.random.default_rng(0)
    for risk in (np.full(500, 0.01), rng.beta(0.5, 50, 500)):
        assert 0.003 < check_predictions(np.zeros(500), risk, n_resamples=4999, rng=0).pvalue < 0.2
    notes = kernel_test(risk, np.zeros(500) - risk, null="zero").notes
    assert NoteKind.LOOKS_LIKE_PREDICTIONS in [note.kind for note in notes]
    assert "check_predictions" not in repr(kernel_test(risk, rng.normal(0, 0.1, 500), null="zero"))


@pytest.mark.slow
def test_size_holds_for_rare_risks():
    rng = np.random.default_rng(0)
    risks = rng.beta(0.5, 50, (600, 500))
    pvalues = [
        check_predictions(rng.random(500) < r, r, n_resamples=99, rng=rng).pvalue for r in risks
    ]
    assert is_within_error(np.mean(np.array(pvalues) <= 0.05), 600, 0.04, 0.05)


def test_detects_miscalibration_along_column():
    rng = np.random.default_rng(0)
    predicted, age = rng.random((2, 600))
    y = rng.normal(predicted + np.cos(2 * np.pi * age))
    assert check_predictions(y, predicted, age, rng=0).pvalue < 1e-3
    overall = check_predictions(y, predicted, rng=0)
    assert overall.pvalue > 0.01
    np.testing.assert_allclose((curve := overall.curve())["null"], curve["x"])


@pytest.mark.parametrize("argument", ["weights", "freq_weights"])
def test_proportions_with_trials_match_their_outcomes(argument):
    risks, successes = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), np.array([4, 20, 38, 45, 58])
    outcomes = (np.arange(60) < successes[:, None]).ravel()
    expected = check_predictions(outcomes, risks.repeat(60), rng=0)
    actual = check_predictions(successes / 60, risks, rng=0, **{argument: np.full(5, 60)})
    assert (actual.family, actual.n) == ("binomial", 300)
    assert actual.pvalue == pytest.approx(expected.pvalue)
