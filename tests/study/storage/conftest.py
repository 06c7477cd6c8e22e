import shutil

import pytest
from helpers import run_tiny_study

from kernstop.study.results import files


@pytest.fixture(autouse=True, scope="module")
def stub_figures():
    """Skip drawing, which takes most of a tiny run's time and which tests/report covers."""

    def write_empty_figure(results, directory):
        for name in ("figure.png", "figure.pdf"):
            (directory / name).touch()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_figure", write_empty_figure)
        patch.setattr(files, "render_page", lambda *arguments: "")
        yield


@pytest.fixture(scope="module")
def finished_directory(tmp_path_factory):
    return run_tiny_study(tmp_path_factory.mktemp("finished")).out


@pytest.fixture
def output_directory(finished_directory, tmp_path):
    return shutil.copytree(finished_directory, tmp_path / "out")
