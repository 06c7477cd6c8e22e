import io
import re

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from helpers import run_tiny_study
from matplotlib.text import Text

from kernstop import Study, kernel_test
from kernstop.report.study_plots import plot_uniformity

LABEL = r"_<b>50% & $\oops^$ | #1</b> λ"


def get_rendered_texts(figure):
    figure.savefig(io.BytesIO())
    return {text.get_text(): text for text in figure.findobj(Text)}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    methods = {"es": Study().method["es"].spec | {"label": LABEL}, "other": "theory_es"}
    return run_tiny_study(tmp_path_factory.mktemp("report"), method=methods)


def test_labels_are_escaped_in_every_format(results):
    page, markdown, latex = (
        (results.out / name).read_text("utf-8") for name in ("report.html", "table.md", "table.tex")
    )
    assert "<b>50%" not in page
    assert "&lt;b&gt;50% &amp;" in page
    assert r"\_\<b\>50% \& \$\\oops^\$ \| #1" in markdown
    for part in (r"50\%", r"\&", r"\$\textbackslash{}oops\^{}\$", r"\textbar{}", r"\#1"):
        assert part in latex
    assert r"$\lambda$" in latex
    for figure in (results.plot(), results.plot("c"), plot_uniformity(results)):
        assert not get_rendered_texts(figure)[LABEL].get_parse_math()


@pytest.mark.slow
def test_math_labels_are_typeset(tmp_path):
    label = r"50% of $\eta_t^2$ \$"
    results = run_tiny_study(tmp_path, method={label: "theory_es"}, math_labels=True)
    latex = (tmp_path / "table.tex").read_text("utf-8")
    assert r"50\% of $\eta_t^2$ \$" in latex
    assert label in (tmp_path / "table.md").read_text("utf-8")
    for figure in (results.plot(), plot_uniformity(results)):
        assert get_rendered_texts(figure)[label].get_parse_math()


@pytest.mark.parametrize("label", [r"$\oops$", "$x^$", "5$"])
def test_invalid_math_label_is_rejected_before_simulating(label, tmp_path):
    with pytest.raises(ValueError, match="cannot typeset"):
        run_tiny_study(tmp_path, method={label: "theory_es"}, math_labels=True)
    assert not list(tmp_path.iterdir())


def test_report_has_all_sections_and_no_external_resources(results):
    page = (results.out / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data", "data"]
    for part in (
        "80% power",
        "not reached by 40",
        "Size-adjusted",
        "Paired",
        "Uniformity",
        "numpy",
        "run_study(",
    ):
        assert part in page


@pytest.mark.parametrize(
    ("overrides", "titles"),
    [
        ({"n": 30, "c": 1}, ["(a) Power, c = 1", "(b) Time per test"]),
        (
            {"n": [10, 1000], "c": [2, 0]},
            ["(a) Size, c = 0", "(b) Power, c = 2", "(c) Time per test"],
        ),
        (
            {"c": 0, "scenarios": [{"noise": ["t3", "binary"]}]},
            ["Size at level 0.05", "Size at level 0.01"],
        ),
    ],
)
def test_figure_panels_follow_the_grid(overrides, titles):
    figure = run_tiny_study(method="theory_es", **overrides).plot()
    assert [axes.get_title("left") for axes in figure.axes] == titles


def test_plot_against_c_has_one_panel_per_n(results):
    for axes, n in zip(results.plot(x="c").axes, (30, 40), strict=True):
        cells = results.summary.query(f"method == 'es' and n == {n}")
        np.testing.assert_array_equal(axes.lines[1].get_xydata(), cells[["c", "rate"]])
    with pytest.raises(ValueError, match="'n' or 'c'"):
        results.plot(x="seed")


def test_plot_uses_caller_rcparams(results):
    parameters = {
        "font.size": 14,
        "font.family": "serif",
        "axes.prop_cycle": mpl.cycler(color=["red"]),
    }
    with mpl.rc_context(parameters):
        before = dict(mpl.rcParams)
        figure = results.plot()
        assert dict(mpl.rcParams) == before
    label = get_rendered_texts(figure)[LABEL]
    assert (label.get_fontsize(), label.get_fontfamily()) == (14, ["serif"])
    assert figure.axes[0].lines[1].get_color() == "red"


@pytest.mark.slow
def test_oversized_method_is_marked(tmp_path):
    results = run_tiny_study(tmp_path, method="theory_es", sigma=0.1)
    assert ") † |" in (results.out / "table.md").read_text("utf-8")
    assert "ES, rule 3.1 †" in get_rendered_texts(results.plot())


@pytest.mark.parametrize("method", ["adaptive", "cv_ridge"])
def test_fit_plot_shows_data_and_both_fits(method):
    y = pd.Series(np.random.default_rng(0).normal(np.arange(60) / 20), name=LABEL)
    result = kernel_test(pd.date_range("2024", periods=60), y, method=method, n_resamples=19)
    figure = result.plot(path=True)
    assert not get_rendered_texts(figure)[LABEL].get_parse_math()
    plotted = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(plotted[0], y, atol=0.01)
    np.testing.assert_allclose(plotted[1:3], result.curve()[["fit", "null"]].T)
