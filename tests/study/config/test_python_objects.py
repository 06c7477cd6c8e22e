import importlib
import os
import re
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from helpers import ROOT, TINY, run_tiny_study, write_files
from threadpoolctl import threadpool_info, threadpool_limits

import kernstop


def make_constant_method(pvalue):
    return lambda x, y, rng: pvalue


def get_mean_pvalues(results):
    return results.replications.groupby("method", sort=False)["pvalue"].mean().to_dict()


@pytest.mark.slow
def test_the_documented_example_runs(working_directory, capsys):
    page = (ROOT / "docs" / "studies.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {"__name__": "__main__"})
    assert "spearman" in capsys.readouterr().out
    assert {path.name for path in working_directory.iterdir()} == {"power.png", "comparison"}


def test_objects_match_built_in_options_and_write_nothing(working_directory):
    rule = kernstop.Study().method["es"].build()
    results = run_tiny_study(
        method={"es": rule},
        kernel=kernstop.Gaussian(0.1),
        signal=partial(lambda x, k: np.cos(k * np.pi * x), k=4),
        noise=lambda x, rng: rng.standard_normal(len(x)),
        x={"_target_": "kernstop.study.generators.x_distributions.draw_uniform_x"},
        n=np.array([30, 40]),
    )
    assert results.replications.equals(
        run_tiny_study(experiment="gaussian", method="es").replications
    )
    assert not list(working_directory.iterdir())


def test_study_runs_with_overrides():
    results = kernstop.run_study(kernstop.Study(**TINY, method="theory_es"), seed=1)
    assert results.summary.equals(run_tiny_study(method="theory_es", seed=1).summary)


def test_duplicate_names_get_suffixes():
    assert get_mean_pvalues(
        run_tiny_study(method=[make_constant_method(0.25), make_constant_method(0.5)])
    ) == {
        "lambda": 0.25,
        "lambda_2": 0.5,
    }
    grids = [{"signal": lambda x: 0 * x}, {"signal": [lambda x: 9 + x, "paper"]}]
    power = (
        run_tiny_study(method="theory_es", c=1, scenarios=grids)
        .summary.groupby("scenario")["rate"]
        .mean()
    )
    assert list(power.index) == ["signal=lambda", "signal=lambda_2", "signal=paper"]
    assert power["signal=lambda"] < power["signal=lambda_2"] == 1


@pytest.mark.slow
def test_any_text_can_name_a_method(tmp_path):
    expected_pvalues = {"NA": 0.25, '5%, "or so"': 0.5, "1": 0.75}
    run_tiny_study(
        tmp_path,
        method={name: make_constant_method(pvalue) for name, pvalue in expected_pvalues.items()},
    )
    assert get_mean_pvalues(kernstop.load(tmp_path)) == expected_pvalues


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"replicatons": 5}, "unknown key 'replicatons'"),
        ({"n": 30.5}, "n must be a list of distinct whole"),
        ({"seed": True}, "seed must be"),
        ({"method": "lasso"}, "unknown method 'lasso'"),
        ({"method": []}, "at least one method"),
        ({"method": lambda x: 1}, "method lambda: .*too many"),
        ({"method": make_constant_method(threading.Lock())}, "cannot be sent to workers"),
        ({"signal": {"start": 1}}, "signal: a dict needs a `_target_"),
        ({"noise": 3}, "noise must be a name"),
        ({"scenarios": [{"n": 5}]}, "scenarios may set only"),
        ({"backend": {"adress": "x"}}, "backend: .*adress"),
    ],
)
def test_error_names_invalid_setting(keys, expected):
    with pytest.raises(ValueError, match=expected):
        run_tiny_study(**keys)


def test_a_failure_is_replayed_by_its_call():
    def raise_error(x, y, rng):
        raise ArithmeticError("no")

    results = run_tiny_study(method=raise_error)
    assert "raise_error failed on 32 tests" in repr(results)
    with pytest.raises(ArithmeticError):
        eval(results.failures["replay"].item(), {"kernstop": kernstop, "raise_error": raise_error})


NOTEBOOK = """
import dataclasses, functools
import numpy as np
import helper
from kernstop import Study

GLOBAL, WORDS = 1, {"a", "b", "c", "d"}

@functools.cache
def factorial(k):
    return k * factorial(k - 1) if k else 1

@dataclasses.dataclass
class Scaled:
    by: float
    def __call__(self, value):
        return value * self.by

def make(closed):
    def user_method(x, y, rng, default=1):
        import lazy
        parts = [GLOBAL, closed, default, helper.one(), lazy.ONE, len(WORDS), "a" in {"a", "z"}]
        return Scaled(0.01)(np.sum(parts) + factorial(3))
    return user_method

method = Study(method=make(1)).method["user_method"]
digests = method.compute_digests(method.collect_sources())
"""
FILES = {"notebook.py": NOTEBOOK, "helper.py": "def one(): return 1", "lazy.py": "ONE = 1"}


@pytest.mark.slow
def test_digest_is_equal_across_processes(tmp_path):
    outputs = set()
    for seed in (1, 2):
        directory = tmp_path / str(seed)
        write_files(directory, FILES | {"notebook.py": "\n" * seed + NOTEBOOK + "print(digests)"})
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        outputs.add(
            subprocess.check_output([sys.executable, directory / "notebook.py"], env=environment)
        )
    assert len(outputs) == 1


def run_notebook(working_directory, files):
    write_files(working_directory, files)
    importlib.invalidate_caches()
    namespace = {"__name__": "__main__"}
    exec(files["notebook.py"], namespace)
    del sys.modules["helper"]
    return namespace


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("WORDS = 1,", "WORDS = 2,"),
        ('"d"}', '"e"}'),
        ("make(1)", "make(2)"),
        ("default=1", "default=2"),
        ("value * self", "value / self"),
        ("k * factorial", "k + factorial"),
        ("return 1", "return 10"),
        ("ONE = 1", "ONE = 2"),
    ],
)
def test_digest_changes_with_each_dependency(old, new, working_directory):
    before = run_notebook(working_directory, FILES)["digests"]
    assert run_notebook(working_directory, FILES)["digests"] == before
    edited = {name: text.replace(old, new) for name, text in FILES.items()}
    assert run_notebook(working_directory, edited)["digests"] != before


@pytest.mark.slow
def test_a_notebooks_function_runs_on_workers_and_is_reused(working_directory):
    for simulated in (32, 0):
        results = run_tiny_study(
            "out", method=run_notebook(working_directory, FILES)["method"], n_jobs=2
        )
        assert results.simulated == simulated
        assert get_mean_pvalues(results) == {"user_method": pytest.approx(0.16)}


MODERN = """
import dataclasses, typing
lazy import absent, helper
lazy from math import sqrt
if typing.TYPE_CHECKING:
    from numpy import ndarray
type Numbers = list[float]
UNSET = sentinel("UNSET")

def user_method(x: ndarray, y: Numbers, rng: absent.Generator, scale=UNSET):
    try:
        return absent.other()
    except ImportError:
        return sqrt(helper.one() / 4) if scale is UNSET else 1

@dataclasses.dataclass
class UserMethod:
    unused: ndarray | None = None
    def __call__(self, x: "ndarray" | None, y, rng): return user_method(x, y, rng)
"""


@pytest.mark.slow
def test_lazy_imports_sentinels_and_deferred_annotations_reach_the_workers(working_directory):
    helper = "lazy from deep import ONE\ndef one(): return ONE"
    for one, simulated in [(1, 32), (1, 0), (0.25, 32)]:
        write_files(working_directory, {"helper.py": helper, "deep.py": f"ONE = {one}"})
        importlib.invalidate_caches()
        namespace = {"__name__": "__main__"}
        exec(MODERN, namespace)
        results = run_tiny_study("out", method=namespace["UserMethod"], n_jobs=2)
        del sys.modules["helper"], sys.modules["deep"]
        assert get_mean_pvalues(results) == {"UserMethod": one**0.5 / 2}
        assert results.simulated == simulated


def test_a_plugins_annotations_need_not_resolve(working_directory):
    write_files(working_directory, {"annotated.py": "def test(x: Unknown, y, rng): return 0.5"})
    assert get_mean_pvalues(run_tiny_study(method={"_target_": "annotated.test"})) == {"test": 0.5}


def test_run_preserves_globals_of_user_class():
    code = "P = 0.25\nclass UserMethod:\n    def __call__(self, x, y, rng): return P"
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    for pvalue in (0.25, 0.5):
        namespace["P"] = pvalue
        assert get_mean_pvalues(run_tiny_study(method=namespace["UserMethod"]())) == {
            "UserMethod": namespace["P"]
        }


def test_run_restores_modules_and_thread_limits(working_directory):
    code = (
        "import threading\nLOCK = threading.Lock()\ndef test(x, y, rng):\n    with LOCK: return 1"
    )
    write_files(working_directory, {"imported.py": code, "unimported.py": code})
    module, finders = importlib.import_module("imported"), list(sys.meta_path)
    with threadpool_limits(2):
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        results = run_tiny_study(
            method=[{"_target_": f"{name}.test"} for name in ("imported", "unimported")]
        )
        after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    assert get_mean_pvalues(results) == {"test": 1, "test_2": 1}
    assert before.items() <= after.items()
    assert sys.modules.pop("imported") is module
    assert "unimported" not in sys.modules
    assert sys.meta_path == finders
