import sys
from types import SimpleNamespace

from helpers import run_tiny_study

from kernstop.report import progress


def test_redirected_log_gets_one_plain_line_per_interval(monkeypatch, capsys):
    seconds = iter([0, 30, 61, 100, 3725])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    with progress.track_progress(4000, "tests") as add_progress:
        for _ in range(4):
            add_progress(1000)
    assert capsys.readouterr().err == (
        "kernstop: 2,000 of 4,000 tests in 0:01:01\nkernstop: 4,000 of 4,000 tests in 1:02:05\n"
    )


def test_study_draws_a_bar_only_on_a_terminal(monkeypatch, capsys):
    run_tiny_study(method="theory_es")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_tiny_study(method="theory_es")
    assert "0%|" in capsys.readouterr().err
