import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, list_chunk_files, write_files

from kernstop import Statistic, load, run_study
from kernstop.cli.main import main
from kernstop.study.errors import ConfigError, OutputError
from kernstop.study.execution import runner
from kernstop.study.execution.merge import _format_unsharded_command
from kernstop.study.results import files, sweep
from kernstop.study.storage import shard_record
from kernstop.study.storage.outputs import OUTPUT_FILES
from kernstop.study.storage.shard_record import Shard

KEYS = {"method": "theory_es", "n": 20, "c": [0, 1], "replications": 7, "n_jobs": 1}
ARGUMENTS = ["method=theory_es", "n=20", "c=[0,1]", "replications=7", "n_jobs=1"]
TIMED_FILES = {"timing.csv", "figure.png", "figure.pdf", "report.html"}
PLUGIN_FILES = {
    "shard_plugin.py": """
def compute_pvalue(x, y, rng):
    if x[0] < 0.5:
        raise ArithmeticError(f"x starts at {x[0]}")
    return {"pvalue": rng.uniform()} | ({"rare": y[0]} if x[1] < 0.3 else {})

def draw_noise(x, rng):
    return 3 * rng.standard_normal(len(x))
""",
    "method/own.yaml": "own:\n  _target_: shard_plugin.compute_pvalue\n",
    "noise/wide.yaml": "_target_: shard_plugin.draw_noise\n",
}


@pytest.fixture(autouse=True, scope="module")
def stub_figures():
    """Skip drawing, which takes most of a tiny run's time."""

    def write_empty_figure(results, directory, x=None):
        for name in ("figure.png", "figure.pdf"):
            (directory / name).touch()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_figure", write_empty_figure)
        patch.setattr(sweep, "write_figure", write_empty_figure)
        patch.setattr(files, "render_page", lambda *arguments: "")
        yield


def run_shard(shard, out, **keys):
    return run_study(**KEYS | keys, shard=shard, out=out)


def read_untimed_files(directory):
    paths = [Path(directory, name) for name in OUTPUT_FILES if name not in TIMED_FILES]
    return {path.name: path.read_text("utf-8") for path in paths}


def read_tree(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished_shards(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shards")
    for number in (1, 2, 3):
        run_shard(f"{number}/3", directory / f"part{number}")
    return directory


@pytest.fixture
def parts(finished_shards, working_directory):
    shutil.copytree(finished_shards, working_directory, dirs_exist_ok=True)
    return ["part1", "part2", "part3"]


@pytest.fixture
def get_merge_error(capsys):
    def merge(*directories, out="all"):
        before = read_tree(".")
        assert main(["merge", *directories, "--out", out]) == 2
        assert read_tree(".") == before
        return capsys.readouterr().err

    return merge


@pytest.mark.parametrize(("replication_count", "total"), [(7, 3), (2, 5), (500, 10), (1, 1)])
def test_shards_partition_the_replications_evenly(replication_count, total):
    shares = [Shard(i + 1, total).select_replications(replication_count) for i in range(total)]
    assert [index for share in shares for index in share] == list(range(replication_count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.slow
def test_merge_equals_the_unsharded_run_without_plugin_files(working_directory, monkeypatch):
    write_files(working_directory / "user", PLUGIN_FILES)
    command = ["run", "--config-dir", "user", "method=[oracle_es,own]", "n=[20,25]", "c=[0,1,2]"]
    command += ["scenarios=[{noise:[gaussian,wide]}]", "sigma=1", "replications=11", "n_jobs=1"]
    assert main([*command, "out=all"]) == 1
    expected = read_untimed_files("all")
    assert "other messages" in expected["failures.csv"]
    assert {"rare", "null_pvalue"} <= set(load("all").replications)
    shutil.rmtree("all")
    for number in (1, 2, 3):
        assert main([*command, f"shard={number}/3", f"out=part{number}"]) == 1
    shutil.rmtree("user")
    monkeypatch.delitem(sys.modules, "shard_plugin", raising=False)
    monkeypatch.delattr(runner, "dispatch_tasks")
    assert main(["merge", "part3", "part1", "part2", "--out", "all"]) == 1
    assert read_untimed_files("all") == expected


def test_merged_run_is_extended_from_its_store(parts):
    assert main(["merge", *parts, "--out", "all"]) == 0
    assert load("all").timing["seconds"].gt(0).all()
    extended = run_study(**KEYS | {"replications": 9}, out="all")
    assert (extended.simulated, extended.earlier, extended.not_reused) == (4, None, [])
    assert extended.replications.equals(run_study(**KEYS | {"replications": 9}).replications)


def test_more_shards_than_replications_with_a_python_object(working_directory):
    keys = {"replications": 2, "method": lambda x, y, rng: rng.uniform()}
    results = [run_shard(f"{i}/4", f"part{i}", **keys) for i in (1, 2, 3, 4)]
    assert [result.simulated for result in results] == [0, 2, 0, 2]
    assert "no replications" in repr(results[0])
    run_study(**KEYS | keys, out="all")
    expected = read_untimed_files("all")
    shutil.rmtree("all")
    assert main(["merge", *(str(result.out) for result in results), "--out", "all"]) == 0
    assert read_untimed_files("all") == expected


def test_interrupted_shard_is_named_and_resumes(parts, monkeypatch, get_merge_error):
    dispatch_tasks = runner.dispatch_tasks

    def interrupt_after_one_task(plan, tasks):
        yield from dispatch_tasks(plan, iter([next(tasks)]))
        raise KeyboardInterrupt

    shutil.rmtree("part3")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "dispatch_tasks", interrupt_after_one_task)
        run_shard("3/3", "part3")
    assert "part3 (shard 3/3) is unfinished" in get_merge_error(*parts)
    result = run_shard("3/3", "part3")
    assert (result.simulated, result.reused) == (4, 2)
    assert main(["merge", *parts, "--out", "all"]) == 0


def test_every_problem_is_named_at_once(parts, get_merge_error):
    shutil.copytree("part1", "copy")
    list_chunk_files("part2")[0].unlink()
    run_shard("3/3", "part3", seed=4)
    Path("empty").mkdir()
    assert [
        line.strip().partition("; ")[0]
        for line in get_merge_error(*parts, "copy", "empty", "absent").splitlines()[1:]
    ] == [
        "empty is not a shard: it has no shard.json",
        "absent is not a directory",
        "part3 (shard 3/3) is from another config than part1: seed is 4, not 0",
        "shard 1/3 is repeated: part1, copy",
        "missing shards, of 3: 3",
        "part2 (shard 2/3) is damaged: its store does not match its checksums",
    ]


def test_missing_shards_are_listed_as_ranges(working_directory, get_merge_error):
    run_shard("2/1000", "part2")
    assert "missing shards, of 1000: 1,3-1000\n" in get_merge_error("part2")


@pytest.mark.parametrize(
    ("shard", "keys", "expected"),
    [
        ("1/4", {}, "the number of shards is 4, not 3"),
        ("1/3", {"replications": 8}, "replications is 8, not 7"),
        ("1/3", {"kernel.order": 3}, "kernel.order is 3, not 2"),
        ("1/3", {"method": "es"}, "method is ['es'], not ['theory_es']"),
    ],
)
def test_differing_key_is_named(shard, keys, expected, parts, get_merge_error):
    run_shard(shard, "part1", **keys)
    line = f"part1 (shard {shard}) is from another config than part2: {expected}\n"
    assert line in get_merge_error(*parts)


def test_execution_settings_may_differ(parts):
    run_shard("2/3", "part2", n_jobs=2)
    assert main(["merge", *parts, "--out", "all"]) == 0


def test_other_software_version_is_named(parts, monkeypatch, get_merge_error):
    versions = shard_record.get_software_versions() | {"SciPy": "0.1"}
    monkeypatch.setattr(shard_record, "get_software_versions", lambda: versions)
    run_shard("2/3", "part2")
    assert "another software version than part1: SciPy is 0.1, not" in get_merge_error(*parts)


def test_other_plugin_code_is_named(working_directory, get_merge_error):
    run_shard("1/2", "part1", method={"own": lambda x, y, rng: 0.1})
    run_shard("2/2", "part2", method={"own": lambda x, y, rng: 0.2})
    assert "the code or values of method own differs" in get_merge_error("part1", "part2")


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda text: text[:50], "part2 is damaged: shard.json cannot be parsed"),
        (lambda text: text.replace('"2/3"', '"3/3"'), "does not match its checksum"),
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "must be 1; got 2"),
    ],
)
def test_damaged_record_is_named(edit, expected, parts, get_merge_error):
    path = Path("part2", "shard.json")
    path.write_text(edit(path.read_text()))
    assert expected in get_merge_error(*parts)


def test_damaged_chunk_is_named_and_repaired(parts, get_merge_error):
    list_chunk_files("part2")[0].write_bytes(b"truncated")
    assert "part2 (shard 2/3) is damaged" in get_merge_error(*parts)
    assert run_shard("2/3", "part2").simulated == 2
    assert main(["merge", *parts, "--out", "all"]) == 0


@pytest.mark.parametrize("out", ["part1", "./part2/all", "unlisted", "notes"])
def test_out_that_would_lose_files_is_rejected(out, parts, get_merge_error):
    shutil.copytree("part1", "unlisted")
    write_files(Path(), {"notes/summary.csv": "mine"})
    assert "out" in get_merge_error(*parts, out=out)


def test_other_run_in_out_is_archived_and_its_store_kept(parts):
    previous = run_study(**KEYS, seed=1, out="all")
    for _ in range(2):
        assert main(["merge", *parts, "--out", "all"]) == 0
    assert [path.name for path in Path("all/earlier").iterdir()] == ["1"]
    assert load("all/earlier/1").replications.equals(previous.replications)
    assert run_study(**KEYS, seed=1, out="all").simulated == 0


def test_shard_directory_never_holds_a_whole_run(parts):
    with pytest.raises(OutputError, match="one shard, not a whole run"):
        load("part1")
    whole = run_study(**KEYS, out="whole")
    for write in (whole.write, lambda out: run_study(**KEYS, out=out)):
        with pytest.raises(OutputError, match="holds a shard"):
            write("part1")
    with pytest.raises(OutputError, match=r"holds summary\.csv"):
        run_shard("1/3", "whole")
    with pytest.raises(OutputError, match="holds shard 1/3, which shard 2/3 would replace"):
        run_shard("2/3", "part1")
    with pytest.raises(ConfigError, match="out must be a directory with shard=1/3"):
        run_shard("1/3", None)


def test_default_out_differs_between_shards(working_directory):
    for number in (1, 2):
        assert main(["run", *ARGUMENTS, f"shard={number}/2"]) == 0
    assert main(["merge", *map(str, Path("results/runs").iterdir()), "--out", "all"]) == 0
    assert load("all").command.endswith(" replications=7 n_jobs=1 out=all")


@pytest.mark.slow
def test_sharded_sweep_merges_into_the_unsharded_sweep(working_directory, get_merge_error, capsys):
    command = ["run", "-m", *ARGUMENTS, "step_size=1,0.5", "x_axis=step_size"]
    names = ["step_size=1", "step_size=0.5"]

    def read_sweep():
        top_files = [Path("all", name).read_text() for name in ("summary.csv", "sweep.json")]
        return top_files, [read_untimed_files(f"all/{name}") for name in names]

    assert main([*command, "out=all"]) == 0
    expected = read_sweep()
    shutil.rmtree("all")
    for number in (1, 2):
        assert main([*command, f"shard={number}/2", f"out=part{number}"]) == 0
    with pytest.raises(OutputError, match="one shard"):
        load("part1")
    assert main(["merge", "part1", "part2", "--out", "all"]) == 0
    assert read_sweep() == expected
    assert list(load("all").runs) == names

    shutil.rmtree("part2/step_size=0.5")
    list_chunk_files("part1/step_size=1")[0].unlink()
    message = get_merge_error("part1", "part2")
    assert "part2 (shard 2/2) is unfinished: it lacks step_size=0.5" in message
    assert "part1/step_size=1 (shard 1/2) is damaged" in message
    assert main(["run", "-m", *ARGUMENTS, "shard=1/2,2/2"]) == 2
    assert "shard must have one value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("kernstop run out=a +shard=1/2 n=5", "kernstop run 'out=b c' n=5 replay=es:5:0:1"),
        (
            "kernstop.run_study(shard='1/2', x=\"out='a'\", out='a')",
            "kernstop.run_study(x=\"out='a'\", out='b c', replay='es:5:0:1')",
        ),
        (
            "kernstop.run_study(study)",
            "kernstop.run_study(study, shard=None, out='b c', replay='es:5:0:1')",
        ),
    ],
)
def test_recorded_command_is_that_of_the_whole_run(command, expected):
    assert _format_unsharded_command(command, "b c", "es:5:0:1") == expected


@pytest.mark.slow
def test_documented_slurm_recipe_runs(working_directory):
    page = (ROOT / "docs" / "studies.md").read_text("utf-8")
    scripts = dict(re.findall(r"`(\w+\.sbatch)`:\n\n```sh\n(.*?)```", page, re.S))
    first, last = map(int, re.search(r"--array=(\d+)-(\d+)", scripts["study.sbatch"]).groups())
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run_script(name, **variables):
        environment = os.environ | {"PATH": path, "SLURM_CPUS_PER_TASK": "1"} | variables
        process = subprocess.run(
            ["bash", "-euc", scripts[name]], env=environment, capture_output=True, text=True
        )
        assert (process.returncode, process.stderr) == (0, "")

    for task_id in range(first, last + 1):
        run_script("study.sbatch", SLURM_ARRAY_TASK_ID=str(task_id))
    run_script("merge.sbatch")
    merged = load("all")
    keys = {key: merged.config[key] for key in ("n", "c", "replications")}
    assert merged.replications.equals(run_study(method="es", n_jobs=1, **keys).replications)


@pytest.mark.slow
def test_merge_keeps_statistics_scaled_noise_and_method_parameters(working_directory):
    keys = {
        "method": {"es": "es", "own": Statistic(lambda residuals, design: residuals.max())},
        "noise": lambda x, rng: rng.standard_normal(len(x)),
        "scenarios": [{"noise_scale": [1, 2], "method.es.bootstraps": 3}],
        "sigma": 1,
        "reference": "own",
        "replications": 4,
    }
    assert run_study(**KEYS | keys, out="all").config["sigma_mismatch"]
    expected = read_untimed_files("all")
    shutil.rmtree("all")
    for number in (1, 2):
        run_shard(f"{number}/2", f"part{number}", **keys)
    assert main(["merge", "part1", "part2", "--out", "all"]) == 0
    assert read_untimed_files("all") == expected
