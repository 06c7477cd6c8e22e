"""Every override takes effect or raises, and a recorded config.yaml reruns."""

import pandas as pd
import pytest
import yaml
from helpers import format_arguments, read_replication_lines, run_tiny_study, write_files

from kernstop import load
from kernstop.cli.main import main
from kernstop.study.api import make_study
from kernstop.study.config.catalogue import Catalogue
from kernstop.study.config.compose import Composer
from kernstop.study.config.grammar import expand_sweeps

SMALL = ["n=30", "c=1", "replications=3", "n_jobs=1", "method=theory_es"]
KERNELS = "scenarios=[{kernel:[gaussian,sobolev]}]"


@pytest.mark.slow
def test_parameter_applies_to_scenarios_and_recorded_config_reruns(working_directory):
    assert main(["run", *SMALL, KERNELS, "kernel.bandwidth=0.01", "out=first"]) == 0
    assert main(["run", "--from", "first/config.yaml", "out=again"]) == 0
    assert read_replication_lines("first") == read_replication_lines("again")
    keys = {"n": 30, "c": 1, "replications": 3, "method": "theory_es"}
    overridden = run_tiny_study(
        kernel="gaussian", **keys, **{"kernel.bandwidth": 0.01}
    ).replications["pvalue"]
    assert (
        overridden.tolist()
        != run_tiny_study(kernel="gaussian", **keys).replications["pvalue"].tolist()
    )
    assert load("again").replications["pvalue"].tolist()[:3] == overridden.tolist()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["experiment=panel", "signal=kinked"], "signal would have no effect"),
        (["kernel=gaussian", "scenarios=[{kernel:sobolev}]", "kernel.bandwidth=1"], "no effect"),
        (["scenarios=[{kernel:sobolev}]", "kernel.bandwidth=1"], "no kernel that runs"),
        (["scenarios=[{kernel.bandwidth:[1,2]}]"], "has no bandwidth"),
        (["replications=10000000"], "memory"),
        (["-m", "seed=range(0,0)"], "no value"),
        (["x_axis=seed"], "x_axis must be"),
        (["--from", "absent.yaml"], "cannot read"),
    ],
)
def test_ineffective_or_invalid_override_is_rejected(
    arguments, expected, working_directory, capsys
):
    assert main(["run", *arguments]) == 2
    assert expected in capsys.readouterr().err


def test_selecting_an_option_filters_scenarios():
    command_line_study = Composer().compose(["experiment=panel", "signal=unit_bump"])
    for study in (command_line_study, make_study(experiment="panel", signal="unit_bump")):
        assert [s["signal"].name for _, s in study.iterate_scenarios()] == ["unit_bump"] * 3


def test_a_method_can_be_listed_twice():
    study = Composer().compose(["method=[es,es]", "method.es_2.bootstraps=3"])
    assert {name: m.spec["bootstraps"] for name, m in study.method.items()} == {"es": 10, "es_2": 3}


def test_glob_expands_to_matching_options():
    runs = expand_sweeps(["kernel=glob(sobolev?)"], Catalogue(), multirun=True)
    assert runs == [["kernel=sobolev1"], ["kernel=sobolev3"]]


@pytest.mark.slow
def test_recorded_python_object_is_rejected(working_directory, capsys):
    run_tiny_study("out", method={"mine": lambda x, y, rng: 0.5})
    assert main(["run", "--from", "out/config.yaml"]) == 2
    assert "method.mine was the Python object lambda" in capsys.readouterr().err


@pytest.mark.slow
def test_sweep_writes_separate_runs_and_one_summary(working_directory):
    assert main(["run", "-m", *SMALL, "+kernel.label='a?','a!'", "out=out"]) == 0
    assert len(list(working_directory.glob("out/*/summary.csv"))) == 2
    assert pd.read_csv("out/summary.csv")["kernel.label"].tolist() == ["'a?'", "'a!'"]
    assert (run_tiny_study("out").earlier / "figure.png").exists()


@pytest.mark.slow
def test_scenarios_over_a_parameter_give_a_column_and_an_axis():
    results = run_tiny_study(kernel="gaussian", scenarios=[{"kernel.bandwidth": [0.05, 0.2]}])
    assert results.summary.groupby("kernel.bandwidth")["df_mean"].mean().is_monotonic_decreasing
    assert results.plot().axes[0].get_xlabel() == "kernel.bandwidth"


def test_directory_named_after_a_key_is_not_a_group(working_directory):
    (working_directory / "seed").mkdir()
    assert Composer(working_directory).compose(["seed=3"]).seed == 3


def test_command_line_and_python_overrides_agree():
    overrides = {
        "experiment": "panel",
        "signal": "unit_bump",
        "signal.width": 0.1,
        "+kernel.label": "spline",
        "seed": 3,
        "backend.timeout": 9,
        "out": "out",
    }
    study = Composer().compose(format_arguments(overrides))
    assert study.to_config() == make_study(**overrides).to_config()
    assert [grid["signal"].arguments["width"] for grid in study.scenarios] == [0.1, 0.1]


def test_interpolations_use_overridden_values():
    arguments = ["experiment=figure4_fitted", "noise.scale=2", "seed=${replications}"]
    arguments += ["sigma=${noise.scale}", "replications=7", "+kernel.label=${seed}"]
    study = Composer().compose(arguments)
    assert (study.sigma, study.seed, study.kernel.label) == (2, 7, "7")


def test_command_line_defines_and_deletes_methods():
    definition = ["+method.fixed._target_=kernstop.FixedSteps", "+method.fixed.steps=5"]
    study = Composer().compose(["method=[es,cv_ridge]", "~method.es", *definition])
    assert list(study.method) == ["cv_ridge", "fixed"]
    assert study.method["fixed"].arguments == {"steps": 5}


def test_validation_options_are_on_the_search_path(working_directory):
    config_dir = working_directory / "user's, é"
    write_files(config_dir, {"x/user.yaml": "_target_: user.draw_x"})
    study = Composer(config_dir).compose(["noise=ar90", "x=user"])
    assert (study.noise.arguments, study.x.name) == ({"rho": 0.9}, "draw_x")


def test_recorded_config_takes_overrides(working_directory):
    study = Composer().compose([KERNELS, "kernel.bandwidth=0.01"])
    write_files(working_directory, {"config.yaml": yaml.safe_dump(study.to_config())})
    composer = Composer(recorded_config=working_directory / "config.yaml")
    assert composer.compose(["seed=3"]).to_config() == study.to_config() | {"seed": 3}
