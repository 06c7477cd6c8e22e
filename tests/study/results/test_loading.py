import re
import shutil

import pandas as pd
import pytest
from helpers import DATA, run_tiny_study

from kernstop import load
from kernstop.study.errors import OutputError
from kernstop.study.storage.outputs import REQUIRED_FILES, TABLE_NAMES
from kernstop.study.storage.store import DiskStore

RELEASES = ["first-release-run", "second-release-run"]


def read_table_cells(path):
    """Return the rates and standard errors in table.md or table.tex, whose layout has changed."""
    return sorted(re.findall(r"\d\.\d{3} \(\d\.\d{3}\)", path.read_text("utf-8")))


def read_report_lines(path):
    """Omit the images, which depend on matplotlib, and the sections that a release may lack."""
    planning_section = r"<h2>([^<]*80% power|Size-adjusted power)</h2>.*?(?=<h2>)"
    page = re.sub(planning_section, "", path.read_text("utf-8"), flags=re.S)
    page = re.sub(r'<section id="design">.*?</section>|#design [^\n]*', "", page, flags=re.S)
    return [line for line in page.splitlines() if line and "<img" not in line]


@pytest.mark.parametrize(
    ("release", "row_count", "failures", "python"),
    [
        ("first-release-run", 28, ["ArithmeticError: x starts low"], "3.11.7"),
        ("second-release-run", 32, [], "3.15"),
    ],
)
def test_released_run_loads_with_provenance(release, row_count, failures, python):
    results = load(DATA / release)
    assert len(results.replications) == results.summary["replications"].sum() == row_count
    assert results.failures["message"].tolist() == failures
    assert results.command.startswith("kernstop run --config-dir . 'method=[theory_es,own]'")
    assert results.environment["Python"].startswith(python)
    assert {"machine", "BLAS", "kernstop", "numpy", "scipy"} <= results.environment.keys()
    for name in TABLE_NAMES:
        assert getattr(results, name).shape == pd.read_csv(DATA / release / f"{name}.csv").shape


@pytest.mark.parametrize("release", RELEASES)
def test_released_run_is_rewritten_unchanged(release, tmp_path):
    source = DATA / release
    results = load(source)
    results.write(tmp_path)
    for name in REQUIRED_FILES:
        assert (tmp_path / name).read_text("utf-8") == (source / name).read_text("utf-8")
    for name in ("table.md", "table.tex"):
        assert read_table_cells(tmp_path / name) == read_table_cells(source / name)
    assert read_report_lines(tmp_path / "report.html") == read_report_lines(source / "report.html")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "report.html").unlink()
    migrated = load(tmp_path)
    assert (migrated.command, migrated.environment) == (results.command, results.environment)


@pytest.mark.parametrize("release", RELEASES)
def test_released_store_holds_every_pvalue(release):
    store = DiskStore(DATA / release)
    data_keys = [path.name for path in store.root.glob("*/") if "timing" not in path.name]
    chunks = [chunk for key in data_keys for chunk in store.read_chunks(key)]
    pvalues = pd.Series([p for chunk in chunks for p in chunk.values[..., 0].flat]).dropna()
    assert sorted(pvalues) == pytest.approx(sorted(load(DATA / release).replications["pvalue"]))


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_released_store_is_not_reused_and_tables_are_archived(release, tmp_path):
    results = run_tiny_study(shutil.copytree(DATA / release, tmp_path / "out"), method="theory_es")
    assert results.simulated == 32
    if release == "first-release-run":
        assert results.not_reused == ["it was made by another version"]
    archived, original = load(results.earlier), load(DATA / release)
    assert archived.summary.equals(original.summary)
    assert archived.command == original.command


def test_load_round_trips_a_run_without_its_report(tmp_path):
    expected = run_tiny_study(tmp_path)
    (tmp_path / "report.html").unlink()
    loaded = load(tmp_path)
    assert "replications" not in vars(expected)
    for name in ("summary", "replications", "differences", "timing", "uniformity"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(expected, name))
    for name in ("config", "command", "environment"):
        assert getattr(loaded, name) == getattr(expected, name)
    assert loaded.replications.equals(run_tiny_study().replications)
    (tmp_path / "provenance.json").write_text("{")
    with pytest.raises(OutputError, match="cannot parse"):
        load(tmp_path)


def test_load_names_the_missing_files(tmp_path):
    with pytest.raises(OutputError, match=r"no finished run: it lacks summary\.csv"):
        load(tmp_path)


def test_replications_load_when_a_field_is_missing_in_some_rows():
    def return_partial_fields(x, y, rng):
        return {"pvalue": 0.5, "statistic": 1.0 if y[0] > 0 else float("nan")}

    statistics = run_tiny_study(method=return_partial_fields).replications["statistic"]
    assert statistics.isna().any()
    assert set(statistics.dropna()) == {1}
