import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from helpers import run_tiny_study

from kernstop.report.markup import convert_to_latex, convert_to_markdown, escape_dollars

LABELS = [
    "ES (our pilot bootstrap)",
    "Härdle–Mammen",
    "t₃ ± σ², ρ ≤ ½ †",
    r"[50%] & $\oops^$ #1 ~_{",
    "Order selection, self-calibrated",
    "a_long_function_name",
    "Erdős 检验",
    "*Stute",
    "Power envelope",
    "RLRT",
]


@pytest.fixture(scope="module")
def results():
    keys = {"n": [30, 40], "c": [0, 1 / 3, 3], "replications": 20}
    return run_tiny_study(method=["theory_es", "discrepancy"], **keys)


def expand_results(results, labels, scenario_labels):
    """Return `results` with the rows of theory_es copied to each method and scenario."""
    rows = results.summary.query("method == 'theory_es'")
    summary = pd.concat(
        [
            rows.assign(scenario=scenario, method=f"m{i}", oversized=i == 1, at_limit=0.1 * (i < 2))
            for scenario in scenario_labels
            for i in range(len(labels))
        ],
        ignore_index=True,
    )
    config = results.config | {
        "method": {f"m{i}": {"label": label} for i, label in enumerate(labels)},
        "sigma_mismatch": {scenario_labels[0]: "The noise has deviation 2, but σ = 1 is assumed."},
    }
    return replace(results, summary=summary, config=config)


def parse_markdown(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    return header, rows


def compile_latex(latex, directory, font_size):
    (directory / "table.tex").write_text(latex, "utf-8")
    (directory / "paper.tex").write_text(
        rf"\documentclass[{font_size}pt]{{article}}\usepackage{{booktabs}}"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, timeout=120)
    log = process.stdout.decode(errors="replace")
    assert process.returncode == 0, log
    return log


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("font_size", [10, 12])
def test_latex_compiles_and_fits_the_page(results, font_size, tmp_path):
    scenarios = [f"AR(1) noise, ρ = 0.{i}" + "; a long description" * (i % 7) for i in range(12)]
    large = expand_results(results, LABELS, scenarios)
    formulas = expand_results(results, [r"$\eta_t^2$ at 5%", "$ρ₁ ≤ 5%$"], [r"$\sigma = 2$", "t₃"])
    tables = [
        replace(formulas, config=formulas.config | {"math_labels": True}).to_latex(label="a"),
        results.to_latex(adjusted=True, caption=r"Power of $T_\lambda$ at 5%"),
        large.to_latex(label="b"),
        large.to_latex(label="c", standard_errors=False),
    ]
    log = compile_latex("".join(tables), tmp_path, font_size)
    assert not re.findall(r"Overfull.*|Float too large.*", log)
    assert r"\newlabel{b}{{3}" in (tmp_path / "paper.aux").read_text("utf-8")


def test_split_table_has_every_cell_once(results):
    large = expand_results(results, LABELS, [f"scenario {i}" for i in range(9)])
    latex = large.to_latex()
    assert latex.count(r"\begin{table}") > 1
    assert latex.count(r"\caption") == latex.count(r"\label") == 1
    expected = [f"{row.rate:.3f} ({row.se:.3f})" for row in large.summary.itertuples()]
    assert sorted(re.findall(r"\d\.\d{3} \(\d\.\d{3}\)", latex)) == sorted(expected)


def test_methods_are_columns_in_the_requested_order(results):
    names = ["discrepancy", "theory_es"]
    text = results.to_markdown(methods=names)
    header, rows = parse_markdown(text)
    assert header == ["$n$", "$c$", "Discrepancy", "ES, rule 3.1"]
    expected = results.summary.pivot(index=["n", "c"], columns="method", values="rate")[names]
    assert [[float(cell[:5]) for cell in row[2:]] for row in rows] == expected.to_numpy().tolist()
    assert "from 20 replications" in text


def test_adjusted_table_has_size_and_adjusted_power(results):
    _, rows = parse_markdown(results.to_markdown(methods="theory_es", adjusted=True))
    power = results.adjusted_power().query("method == 'theory_es'")
    size = results.summary.query("method == 'theory_es' and c == 0")
    expected = pd.concat([size, power]).sort_values(["n", "c"])
    assert [row[2][:13] for row in rows] == [
        f"{row.rate:.3f} ({row.se:.3f})" for row in expected.itertuples()
    ]


def test_caption_bounds_omitted_standard_errors(results):
    text = results.to_markdown(standard_errors=False, caption="Power")
    bound = float(re.search(r"Power\. Rejection.* at most (0\.\d+)\.", text)[1])
    assert 0 <= bound - results.summary["se"].max() < 0.001


def test_notes_name_calibrations_and_methods_that_know_sigma():
    grid = {"method.stute.calibration": ["permutation", "gaussian"]}
    results = run_tiny_study(method=["stute", "envelope"], scenarios=[grid], n=20, replications=2)
    for text in (results.to_markdown(), results.to_latex()):
        assert "permutation or Gaussian simulation, by scenario (Stute); normal or t" in text
        assert "as known: Power envelope." in text
    text = results.to_markdown(methods="envelope")
    assert "Calibration: normal or t distribution (Power envelope)." in text
    assert "as known" not in text


def test_sigma_mismatch_is_stated_for_its_scenario(results):
    mismatched = expand_results(results, ["A"], ["wide", "narrow"])
    for text in (mismatched.to_markdown(), mismatched.to_latex(), repr(mismatched)):
        assert "wide: The noise has deviation 2" in text
        assert "narrow:" not in text


@pytest.mark.parametrize(
    ("key", "value"),
    [("methods", ["typo"]), ("methods", []), ("methods", 3), ("label", "a}b"), ("caption", 1)],
)
def test_invalid_argument_is_named(results, key, value):
    with pytest.raises(ValueError, match=f"{key} must .*; got {re.escape(repr(value))}"):
        results.to_latex(**{key: value})


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("a|b\n_λ_ 5%", r"a\textbar{}b \_$\lambda$\_ 5\%"),
        (r"5% of $x_t^2$ \$", r"5\% of $x_t^2$ \$"),
        ("t₁₀ ± ä", r"t${}_{10}$ $\pm$ \"{a}"),
        ("$ρx$ [a--b]", r"$\rho x$ {[}a-{}-b]"),
        (escape_dollars(r"$a\$"), r"\$a\textbackslash{}\$"),
    ],
)
def test_markup_is_converted_to_latex(markup, expected):
    assert convert_to_latex(markup) == expected


def test_markdown_formula_has_no_column_separator():
    assert convert_to_markdown("$|x_1|$ a_b") == r"$\vert x_1\vert$ a\_b"
