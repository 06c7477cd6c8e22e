"""What a study passes to statistics and plug-ins, what it refuses, and what keys their results."""

import numpy as np
import pytest
from helpers import run_tiny_study, write_files
from scipy import stats

import kernstop
from kernstop import Statistic
from kernstop.study.api import make_study
from kernstop.study.execution.failures import replay_test
from kernstop.study.execution.plan import make_plan
from kernstop.study.execution.simulate import Simulator


def compute_cusum(residuals, design):
    return np.abs(residuals[np.argsort(design.x)].cumsum()).max()


def build_plan(**keys):
    return make_plan(make_study(**{"n": 30} | keys), str, keys)


def build_simulator(**keys):
    study = make_study(**keys)
    return Simulator(next(study.iterate_scenarios())[1], list(study.method.values()))


def draw_weighted_rows(n, rng):
    x, z, offset = rng.random((3, n))
    return {"x": x, "covariates": z, "offset": 9 * offset, "weights": 1 + x, "baseline": 5 * z}


class ChiSquared(Statistic):
    calibration = "reference"
    uses_sigma = True

    def compute(self, residuals, design):
        return residuals @ residuals / design.sigma**2

    def compute_pvalues(self, statistics, design):
        return stats.chi2.sf(statistics, design.residual_df)


def test_statistic_gets_the_weighted_null_model_of_the_study():
    keys = {"x": draw_weighted_rows, "null_model": "linear", "noise_scale": 2}
    simulator = build_simulator(method=ChiSquared, **keys)
    draw = simulator.draw_replication(30, 0)
    rows = draw.design
    y = 1.5 * draw.signal + draw.responses[0.0] - rows.offset
    columns = np.column_stack([np.ones(30), rows.x, rows.covariates])
    root = np.sqrt(rows.weights)
    expected = np.linalg.lstsq(columns * root[:, None], y * root)[1][0] / 4
    pvalue, statistic = simulator.run_method(0, draw, np.array([1.5]))[0, :2]
    assert (statistic, pvalue) == pytest.approx((expected, stats.chi2.sf(expected, 27)))


@pytest.mark.parametrize("calibration", ["wild", "bootstrap", "permutation", "gaussian"])
def test_strengths_share_one_preparation_and_do_not_affect_each_other(calibration):
    class Counting(Statistic):
        call_count = 0

        def prepare(self, design):
            self.call_count += 1

    simulator = build_simulator(method=Counting(compute_cusum, calibration=calibration))
    draw, c = simulator.draw_replication(30, 0), np.array([0, 1.0, 2])
    separate = [simulator.run_method(0, draw, c[[index]])[0] for index in range(3)]
    np.testing.assert_allclose(simulator.run_method(0, draw, c), separate)
    assert simulator.methods[0].call_count == 1


def test_statistic_that_uses_the_signal_records_null_pvalues():
    def correlate(residuals, design):
        return np.sign(design.strength) * residuals @ design.signal

    simulator = build_simulator(method=Statistic(correlate, uses_signal=True))
    values, extras = simulator.measure_method(
        0, simulator.draw_replication(50, 0), np.array([-30.0, 30])
    )
    assert values[:, 0].tolist() == [0.01, 0.01]
    # The two statistics have opposite signs on the same resamples.
    assert extras["null_pvalue"].sum() == pytest.approx(1.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"family": "poisson", "response": "poisson"}, "family must be gaussian.*got poisson"),
        ({"experiment": "library", "response": "bernoulli"}, "family must be gaussian.*got auto"),
        ({"serial": True}, "serial must be false.*got true"),
        ({"n_resamples": 9}, "n_resamples must be at least"),
        ({"calibration": "exact"}, "no effect.*method.NAME.calibration"),
        ({"sigma": 2}, "sigma would have no effect"),
        ({"kernel": "gaussian"}, "kernel would have no effect"),
        ({"method": ChiSquared, "n_resamples": 199}, "n_resamples would have no effect"),
        ({"method": ChiSquared(calibration="jackknife")}, "calibration must be.*'jackknife'"),
        ({"method": Statistic(compute_cusum, calibration="reference")}, "compute_pvalues"),
        ({"method": Statistic()}, "function must be callable"),
        ({"method": lambda x, y, rng, sigma=3: 0.5, "sigma": 2}, "sigma would have no effect"),
    ],
)
def test_unsupported_settings_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        build_plan(**{"method": Statistic(compute_cusum)} | keys)


def test_plugin_receives_settings_unless_it_has_a_default():
    def inherit(x, y, rng, sigma, kernel, n_resamples=None):
        return {"pvalue": 1, "received": sigma + n_resamples + kernel(0.0, 0.0)}

    def keep(x, y, rng, sigma=7):
        return {"pvalue": 1, "received": sigma}

    keys = {"noise_scale": 2, "n_resamples": 40, "kernel": kernstop.Gaussian(scale=0.5)}
    simulator = build_simulator(method=[inherit, keep], **keys)
    draw = simulator.draw_replication(30, 0)
    received = [simulator.measure_method(i, draw, np.ones(1))[1]["received"][0] for i in (0, 1)]
    assert received == [42.5, 7]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"sigma": 2}, {"chi", "asks"}),
        ({"n_resamples": 199}, {"cusum", "smooth", "asks"}),
        ({"kernel": "gaussian"}, {"smooth", "asks"}),
        ({"adjustment": "smooth"}, {"chi", "cusum", "smooth"}),
        ({"null_model": "constant"}, {"chi", "cusum", "smooth", "asks", "plain"}),
        ({"calibration": "exact"}, set()),
    ],
)
def test_cache_key_covers_exactly_the_settings_that_a_method_uses(change, expected):
    methods = {
        "chi": ChiSquared,
        "cusum": Statistic(compute_cusum),
        "smooth": Statistic(compute_cusum, uses_kernel=True),
        "asks": lambda x, y, rng, sigma, kernel, n_resamples: 1,
        "plain": lambda x, y, rng: 1,
    }
    before, after = (build_plan(method=methods, **k).blocks[0].method_fields for k in ({}, change))
    assert {name for name in methods if before[name] != after[name]} == expected


def test_plan_records_what_each_method_knows(caplog):
    methods = {
        "es": "es",
        "adaptive": "adaptive",
        "chi": ChiSquared,
        "cusum": Statistic(compute_cusum, multipliers="mammen"),
        "asks": lambda x, y, rng, sigma, covariates, offset: 1,
        "plain": lambda x, y, rng: 1,
    }
    keys = {"x": draw_weighted_rows, "calibration": "resample", "scenarios": [{"sigma": [1, None]}]}
    plan = build_plan(method=methods, **keys)
    assert list(plan.methods_knowing_sigma.values()) == [["es", "chi", "asks"], []]
    assert list(plan.methods_without_null.values()) == [["plain"]] * 2
    assert caplog.text.count("Method plain may test another null") == 1
    assert next(iter(plan.statistic_calibrations.values())) == {
        "chi": "reference distribution",
        "cusum": "wild bootstrap with Mammen multipliers",
    }


PARAMETER_PLUGIN = {"varied.py": "def get_pvalue(x, y, rng, value):\n    return 1 / value\n"}
PARAMETER_METHODS = {"varied": {"_target_": "varied.get_pvalue", "value": 1}, "es": "es"}


@pytest.mark.slow
def test_scenarios_vary_a_parameter_in_results_cache_and_failures(working_directory):
    write_files(working_directory, PARAMETER_PLUGIN)
    keys = {"method": PARAMETER_METHODS, "n": 30, "c": 0, "replications": 2}
    run_tiny_study("out", scenarios=[{"method.varied.value": [2]}], **keys)
    keys["scenarios"] = [{"method.varied.value": [2, 4, 0]}]
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        results = run_tiny_study("out", **keys)
    assert results.simulated == 4
    rows = results.replications.query("method == 'varied'").dropna(subset="pvalue")
    assert rows["pvalue"].tolist() == [0.5, 0.5, 0.25, 0.25]
    assert replay_test(build_plan(replay="varied:30:0:0:1", **keys))["pvalue"] == 0.25
    with pytest.raises(ZeroDivisionError):
        replay_test(build_plan(replay="varied:30:0:0:2", **keys))


def test_invalid_parameter_in_a_scenario_is_refused():
    with pytest.raises(ValueError, match=r"method.es.*bootstraps.*-1"):
        build_plan(method="es", scenarios=[{"method.es.bootstraps": [5, -1]}])


def test_decorated_function_is_a_target_with_options(working_directory):
    code = "import kernstop\n@kernstop.Statistic\ndef peak(r, design):\n    return r.max()\n"
    write_files(working_directory, {"decorated.py": code})
    method = {"_target_": "decorated.peak", "calibration": "gaussian"}
    assert build_plan(method=method).statistic_calibrations == {"": {"peak": "Gaussian simulation"}}
    with pytest.raises(ValueError, match="got 'degree'"):
        build_plan(method=method | {"degree": 2})


@pytest.mark.parametrize("slope", [0, 1])
def test_known_sigma_refers_to_a_row_of_weight_one(slope):
    def compute_null_pvalue(factor):
        def draw_rows(n, rng):
            x = rng.random(n)
            return {"x": x, "weights": factor * (1 + slope * x)}

        method = kernstop.FixedSteps(steps=20)
        simulator = build_simulator(method=method, x=draw_rows, calibration="exact")
        return simulator.run_method(0, simulator.draw_replication(30, 0), np.zeros(1))[0, 0]

    assert compute_null_pvalue(9) == pytest.approx(compute_null_pvalue(1), rel=1e-5)


class WithoutDesign(Statistic):
    def compute(self, residuals):
        return residuals.max()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (compute_cusum, r"as \(x, y, rng\); got the parameters \(residuals, design\).*Statistic"),
        (Statistic(lambda x, y, rng: 1.0), r"as \(residuals, design\); got .*\(x, y, rng\)"),
        (WithoutDesign, r"WithoutDesign: a statistic must .*; got the parameters \(residuals\)"),
    ],
)
def test_wrong_signature_is_refused_before_any_work(method, message):
    with pytest.raises(ValueError, match=message):
        build_plan(method=method)


@pytest.mark.parametrize("grid", [{"calibration": ["resample", "permutation"]}, {"sigma": [1, 2]}])
def test_scenario_setting_that_no_method_uses_is_refused(grid):
    with pytest.raises(ValueError, match=f"{next(iter(grid))} would have no effect"):
        build_plan(method="stute", scenarios=[grid])
    assert len(build_plan(method=["stute", "es"], scenarios=[grid]).blocks) == 2


class WithOwnConstructor(Statistic):
    def __init__(self, index):
        self.index = index

    def compute(self, residuals, design):
        return residuals[self.index]


def test_subclass_takes_calibration_options_that_its_constructor_lacks():
    spec = {"_target_": f"{__name__}.WithOwnConstructor", "index": 2, "multipliers": "mammen"}
    (statistic,) = build_simulator(method=spec).methods
    assert statistic.index == 2
    assert statistic.describe_calibration() == "wild bootstrap with Mammen multipliers"
