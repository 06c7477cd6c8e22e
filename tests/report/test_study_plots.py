import itertools
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from helpers import run_tiny_study
from matplotlib.backends.backend_agg import FigureCanvasAgg

from kernstop.report.method_styles import assign_method_styles, get_method_style
from kernstop.report.study_plots import plot_study, plot_uniformity
from kernstop.report.style import use_project_style

COMPETITORS = ["f_test", "zheng", "hardle_mammen", "stute", "order_selection", "glrt", "rlrt"]
PAPER_METHODS = ["es_same_step", "es", "oracle_es", "cv_ridge"]
BUILTIN_NAMES = [
    *(*PAPER_METHODS, *COMPETITORS, "adaptive", "envelope"),
    *("theory_es", "estimation_es", "fixed_es", "holdout", "discrepancy"),
    *("gamma_2_3", "gamma_1", "gamma_4_3"),
]
# Plug-ins under built-in names, as a style depends on the name alone.
NAMES = ["es", "adaptive", *COMPETITORS, "envelope", "my_test"]


def draw_pvalue(x, y, rng):
    return rng.random()


@pytest.fixture(autouse=True)
def project_style():
    with use_project_style():
        yield


@pytest.fixture(scope="module")
def results():
    return run_tiny_study(method=dict.fromkeys(NAMES, draw_pvalue), c=[0, 1])


@pytest.fixture(scope="module")
def scenario_results():
    scenarios = [{"noise": ["gaussian", "t3"]}]
    methods = dict.fromkeys(NAMES, draw_pvalue)
    return run_tiny_study(method=methods, n=30, c=[0, 1], scenarios=scenarios)


def get_legend_styles(figure):
    legend = figure.legends[0]
    return {
        text.get_text().removesuffix(" †"): (line.get_color(), line.get_marker())
        for text, line in zip(legend.get_texts(), legend.legend_handles, strict=True)
        if isinstance(line, mpl.lines.Line2D)
    }


def get_greyscale_style(style):
    return style["marker"], style.get("markerfacecolor")


def test_paper_methods_have_the_first_four_colours_of_the_palette():
    colours = [get_method_style(name)["color"] for name in PAPER_METHODS]
    assert colours == ["#0072B2", "#E69F00", "#000000", "#009E73"]


def test_builtin_and_ten_user_methods_differ_in_colour_and_in_marker():
    styles = assign_method_styles([*BUILTIN_NAMES, *(f"test_{i}" for i in range(10))]).values()
    assert len({style["color"] for style in styles}) == len(BUILTIN_NAMES) + 10
    assert len(set(map(get_greyscale_style, styles))) == len(BUILTIN_NAMES) + 10


def test_forty_user_methods_have_distinct_styles():
    styles = assign_method_styles(f"test_{i}" for i in range(40)).values()
    assert len({(style["color"], get_greyscale_style(style)) for style in styles}) == 40


def test_style_is_independent_of_order_and_of_other_methods():
    expected = {name: get_method_style(name) for name in ("cv_ridge", "glrt", "my_test")}
    for names in itertools.permutations([*expected, "es"]):
        assert assign_method_styles(names).items() >= expected.items()


def test_selection_keeps_styles_and_sets_the_order(results):
    expected = get_legend_styles(plot_uniformity(results))
    figure = plot_study(results, methods=["my_test", "stute"])
    styles = get_legend_styles(figure)
    assert list(styles) == ["my_test", "stute", "nominal level"]
    for name, line in zip(["my_test", "stute"], figure.axes[0].lines[1:], strict=True):
        assert styles[name] == (line.get_color(), line.get_marker()) == expected[name]
        cells = results.summary.query("method == @name and c == 0")
        np.testing.assert_array_equal(line.get_xydata(), cells[["n", "rate"]])


def test_scenario_plot_has_the_styles_of_the_curves(results, scenario_results):
    curves, dots = (
        get_legend_styles(plot_study(each, methods=["glrt", "es"]))
        for each in (results, scenario_results)
    )
    assert dots == curves


@pytest.mark.parametrize("x", ["n", "c"])
def test_bands_and_caption_can_be_omitted(results, x):
    full, without_bands, without_caption = (
        plot_study(results, x, methods="es", **options)
        for options in ({}, {"bands": False}, {"caption": False})
    )
    assert full.axes[0].collections
    assert "Wilson" in full.texts[0].get_text()
    assert not without_bands.axes[0].collections
    assert "Wilson" not in without_bands.texts[0].get_text()
    assert not without_caption.texts
    assert without_caption.get_figheight() < full.get_figheight()


def test_caption_describes_only_the_selected_methods(results):
    summary = results.summary.assign(oversized=results.summary["method"] == "glrt")
    marked = replace(results, summary=summary)
    assert "†" in plot_study(marked, methods="glrt").texts[0].get_text()
    assert "†" not in plot_study(marked, methods="es").texts[0].get_text()


def test_region_above_the_envelope_is_shaded_only_for_power(results):
    size_axes, power_axes, _ = plot_study(results, methods="envelope").axes
    assert not size_axes.collections
    rates = results.summary.query("method == 'envelope' and c == 1")["rate"]
    assert set(power_axes.collections[0].get_paths()[0].vertices[:, 1]) == {*rates, 1.02}


def test_legend_and_clipped_sizes_of_eleven_methods_do_not_overlap(scenario_results):
    summary = scenario_results.summary.assign(rate=0.5, ci_low=0.4, ci_high=0.6)
    figure = plot_study(replace(scenario_results, summary=summary))
    FigureCanvasAgg(figure).draw()
    assert [text.get_text() for text in figure.axes[0].texts] == ["0.50"] * 2 * len(NAMES)
    artists = [figure.legends[0], *figure.texts, *figure.axes[0].texts, figure.axes[1]]
    boxes = [artist.get_window_extent() for artist in artists]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_long_scenario_label_is_wrapped_outside_formulas(scenario_results):
    labels = {"noise=gaussian": "uniform x; $f(x; a, b)$ with a long name", "noise=t3": "a; b"}
    config = scenario_results.config | {"scenario_labels": labels}
    summary = scenario_results.summary.assign(oversized=False)
    axes = plot_study(replace(scenario_results, config=config, summary=summary)).axes[0]
    texts = [label.get_text() for label in axes.get_yticklabels()]
    assert texts == ["uniform x;\n$f(x; a, b)$ with a long name", "a; b"]


def test_uniformity_legend_fits_long_labels():
    figure = plot_uniformity(run_tiny_study(method={"long label " * 5: draw_pvalue}))
    FigureCanvasAgg(figure).draw()
    assert figure.legends[0].get_window_extent().x1 <= figure.bbox.x1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "ES"}, "methods must be one or more of es, adaptive, .*; got 'ES'"),
        ({"methods": []}, "methods must be"),
        ({"methods": draw_pvalue}, "methods must be"),
        ({"bands": "no"}, "bands must be True or False; got 'no'"),
        ({"caption": "My caption"}, "caption must be True or False"),
    ],
)
def test_invalid_option_is_named(results, options, message):
    with pytest.raises(ValueError, match=message):
        plot_study(results, **options)


def test_swept_null_is_a_category_and_swept_integers_have_integer_ticks():
    grid = {"sigma": [1, 2, None], "method.f_test.degree": [2, 3]}
    results = run_tiny_study(method=["f_test", "envelope"], n=20, c=1, scenarios=[grid])
    axes = plot_study(results, "sigma").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "2", "null"]
    axes = plot_study(results, "method.f_test.degree").axes[-1]
    assert "null" in axes.get_title("left")
    assert not (axes.get_xticks() % 1).any()
