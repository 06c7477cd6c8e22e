import shutil

import pandas as pd
import pytest
from helpers import DATA

from kernstop import load
from kernstop.cli.main import main
from kernstop.study.errors import OutputError

RELEASED_SWEEP = DATA / "second-release-sweep"


def test_released_sweep_loads_without_the_run_of_a_previous_sweep():
    sweep = load(RELEASED_SWEEP)
    assert list(sweep.swept_values.values()) == [
        {"step_size": step_size, "n": n} for step_size in ("1", "0.5") for n in ("[20,30]", "[25]")
    ]
    expected = pd.read_csv(RELEASED_SWEEP / "summary.csv")
    pd.testing.assert_frame_equal(sweep.summary, expected, check_dtype=False)
    assert sweep.replications.groupby("step_size").size().to_dict() == {0.5: 18, 1: 18}
    assert sweep.timing["step_size"].tolist() == [1, 1, 1, 0.5, 0.5, 0.5]
    assert sweep.failures.columns[:3].tolist() == ["step_size", "n", "method"]
    assert "step_size=0.5,n=25" in repr(sweep)


def test_get_run_selects_exactly_one_run():
    sweep = load(RELEASED_SWEEP)
    config = sweep.get_run(step_size=1.0, n=[20, 30]).config
    assert (config["step_size"], config["n"]) == (1, [20, 30])
    for values, count in [({"step_size": 1}, 2), ({"step_size": 0.7}, 0), ({"seed": 0}, 0)]:
        with pytest.raises(ValueError, match=f"which matches {count}"):
            sweep.get_run(**values)


def test_released_sweep_that_lacks_a_run_is_rejected(tmp_path):
    directory = shutil.copytree(RELEASED_SWEEP, tmp_path / "sweep")
    shutil.rmtree(directory / "step_size=1,n=25")
    with pytest.raises(OutputError, match="removed or changed"):
        load(directory)


@pytest.mark.slow
def test_sweep_loads_after_it_is_moved(working_directory):
    arguments = ["method=theory_es", "n=20", "c=1", "replications=3", "n_jobs=1", "out=first"]
    assert main(["run", "-m", *arguments, "noise=t3,gaussian"]) == 0
    directory = (working_directory / "first").rename("moved")
    sweep = load(directory)
    assert list(sweep.runs) == ["noise=t3", "noise=gaussian"]
    expected = pd.read_csv(directory / "summary.csv")
    pd.testing.assert_frame_equal(sweep.summary, expected, check_dtype=False)
    assert sweep.get_run(noise="t3").out == directory / "noise=t3"
    assert sweep.plot().axes
    (directory / "noise=t3" / "timing.csv").unlink()
    with pytest.raises(OutputError, match="noise=t3 holds no finished run"):
        load(directory)
