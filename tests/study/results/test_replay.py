import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import kernstop
from kernstop.study.execution.plan import make_plan
from kernstop.study.results.replay import StudySnapshot, generate_data

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
KEYS = {"n": [12, 20], "c": [0, 1 / 3], "replications": 3, "n_jobs": 1}
PLUGIN_SOURCE = "def draw(x, rng):\n    return {scale} * rng.laplace(size=len(x))\n"


def hash_inputs(x, y, rng):
    return float((x.sum() + y @ rng.normal(size=len(y))) % 1)


def run_with_snapshot(**keys):
    study = kernstop.Study(**KEYS | {"method": hash_inputs} | keys)
    snapshot = StudySnapshot(study, make_plan(study, str).sources)
    return kernstop.run_study(study), snapshot


def assert_replays(results, **options):
    rows = results.replications.to_dict("records")
    assert rows
    for row in rows:
        cell = (row["n"], row["c"], row["replication"], row.get("scenario"))
        data = generate_data(results, *cell, **options)
        # replications.csv has ten significant digits.
        assert hash_inputs(data.x, data.y, data.rng) == pytest.approx(row["pvalue"], rel=1e-9)


@pytest.fixture(scope="module")
def results():
    return run_with_snapshot(scenarios=[{"noise": ["gaussian", "t3"]}])[0]


def test_every_stored_pvalue_is_reproduced_from_the_config(results):
    assert_replays(results)


def test_scenario_is_selected_by_name_or_index(results):
    by_name, by_index = (generate_data(results, 12, 0, 1, key).y for key in ("noise=t3", 1))
    np.testing.assert_array_equal(by_name, by_index)


def test_python_generator_requires_the_snapshot():
    results, snapshot = run_with_snapshot(signal=lambda x: x**3, response=lambda f, e: f * e + e)
    assert_replays(results, snapshot=snapshot)
    assert generate_data(results, 12, 0, 0, snapshot=snapshot).f is None
    with pytest.raises(ValueError, match="signal cannot be rebuilt: it was the Python object"):
        generate_data(results, 12, 0, 0)


def test_python_objects_of_other_scenarios_and_of_tests_are_not_needed():
    scenarios = [{"signal": ["paper", lambda x: x]}]
    results, _ = run_with_snapshot(scenarios=scenarios, kernel=lambda a, b: np.minimum(a, b))
    assert_replays(replace(results, replications_csv=drop_lines(results, "signal=lambda")))


def drop_lines(results, text):
    return "\n".join(line for line in results.replications_csv.splitlines() if text not in line)


def test_fields_equal_the_arguments_of_a_plugin():
    def hash_arguments(x, y, rng, covariates, groups, time, weights, offset, f):
        columns = np.column_stack([x, y, covariates, groups, time, weights, offset, f])
        return float((columns * rng.normal(size=columns.shape)).sum() % 1)

    def draw_design(n, rng):
        columns = {key: 1 + rng.random(n) for key in ("weights", "offset")}
        columns |= {"groups": np.arange(n) // 2, "time": np.arange(n)}
        return {"x": rng.random(n), "covariates": rng.random((n, 2)), **columns}

    keys = {"n": 12, "c": 0.7, "replications": 1}
    results, snapshot = run_with_snapshot(method=hash_arguments, x=draw_design, **keys)
    data = generate_data(results, 12, 0.7, 0, snapshot=snapshot)
    expected = results.replications["pvalue"].item()
    assert hash_arguments(**vars(data)) == pytest.approx(expected, rel=1e-9)


def test_plugin_generator_comes_from_the_snapshot_or_from_config_dir(tmp_path):
    module = tmp_path / "replay_noise.py"
    module.write_text(PLUGIN_SOURCE.format(scale=2))
    results, snapshot = run_with_snapshot(
        noise={"_target_": "replay_noise.draw"}, config_dir=tmp_path
    )
    assert_replays(results, config_dir=tmp_path)
    with pytest.raises(ValueError, match=r"noise cannot be rebuilt from replay_noise.*config_dir"):
        generate_data(results, 12, 0, 0)
    module.write_text(PLUGIN_SOURCE.format(scale=3))
    assert_replays(results, snapshot=snapshot)
    assert "replay_noise" not in sys.modules


@pytest.mark.parametrize("name", ["first-release-run", "second-release-run"])
def test_runs_of_earlier_releases_generate_data(name):
    stored = kernstop.load(DATA_DIRECTORY / name)
    cell = stored.summary.iloc[-1]
    data = generate_data(stored, cell["n"], cell["c"], 0, cell.get("scenario"))
    assert data.y.shape == (cell["n"],)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((13, 0, 0, 0), "n must be one of 12, 20; got 13"),
        (("12", 0, 0, 0), "n must be one of 12, 20; got '12'"),
        ((12, 0.33, 0, 0), "c must be one of 0, 0.3333333333; got 0.33"),
        ((12, np.nan, 0, 0), "c must be one of"),
        ((12, 0, 3, 0), "replication must be a whole number from 0 to 2; got 3"),
        ((12, 0, -1, 0), "replication must be"),
        ((12, 0, 0.5, 0), "replication must be"),
        ((12, 0, 0), "scenario must be one of 0 or 'noise=gaussian'; 1 or 'noise=t3'; got None"),
        ((12, 0, 0, "t3"), "scenario must be one of"),
    ],
)
def test_invalid_argument_is_named(results, arguments, message):
    with pytest.raises(ValueError, match=message):
        generate_data(results, *arguments)
