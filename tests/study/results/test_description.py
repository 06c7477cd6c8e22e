from dataclasses import replace

import pytest
from helpers import DATA, run_tiny_study

from kernstop import Study, load
from kernstop.report.page import format_config
from kernstop.study.config.recorded import read_study
from kernstop.study.results.description import describe_study


def format_description(results):
    return "\n".join(
        line
        for section in describe_study(results)
        for line in (section.heading, *section.paragraphs, *map(": ".join, section.items))
    )


@pytest.fixture(scope="module")
def results():
    return run_tiny_study(method=["theory_es", "oracle_es"], n=30)


def describe_settings(results, **keys):
    config = Study(method=["theory_es", "oracle_es"], **keys).to_config()
    return format_description(replace(results, config=config))


def test_default_study_is_described_with_its_formulas(results):
    text = format_description(results)
    assert "To compare the size and power of 2 tests." in text
    assert "y = c·f(x) + ε." in text
    assert "f(x) = 0.8·(x − 0.5)² + 0.2·sin(4·π·x)" in text
    assert "independent U(low, high). Parameters: low = 0, high = 1." in text
    assert "H₀: y has mean zero at every x." in text
    assert "Given the true signal, as no real test is: Oracle ES." in text


def test_scenarios_replace_the_base_settings(results):
    grid = {"noise": "ar60", "noise.rho": [0.1, 0.2], "null_model": ["linear", "constant"]}
    text = describe_settings(results, scenarios=[grid], noise_scale=2)
    assert "normal noise" not in text
    assert "mean zero" not in text
    for part in ("rho = 0.1 or 0.2", "y is linear in x", "y does not depend on x", "+ s·ε"):
        assert part in text


def test_discrete_response_is_not_described_as_additive(results):
    response = {"_target_": "kernstop.study.generators.responses.compute_poisson_response"}
    text = describe_settings(results, response=response, family="poisson")
    assert "+ ε" not in text
    assert "Poisson counts with mean exp(predictor)" in text
    assert "scale of the link" in text


def test_user_generator_is_named_without_importing_it(results):
    text = describe_settings(results, signal={"_target_": "absent_module.ramp", "slope": 2})
    assert "Signal f: defined by absent_module.ramp. Parameters: slope = 2." in text
    assert "f(x) =" not in text


@pytest.mark.parametrize("release", ["first-release-run", "second-release-run"])
def test_released_run_states_what_it_did_not_record(release):
    text = format_description(load(DATA / release))
    assert "f(x) = 0.8·(x − 0.5)²" in text
    assert "did not record which methods were given it" in text
    assert "did not record whether a plug-in was given the true signal" in text


def test_sigma_mismatch_reaches_the_tables_and_the_summary(results):
    assert "sigma_mismatch" not in results.config
    mismatched = run_tiny_study(method="theory_es", n=30, noise_scale=2, sigma=1)
    for text in (repr(mismatched), mismatched.to_markdown(), mismatched.to_latex()):
        assert "sigma = 1, but the noise has standard deviation 2." in text


def test_methods_with_privileged_inputs_are_named():
    methods = {
        "theory_es": "theory_es",
        "f_test": "f_test",
        "plain": lambda x, y, rng: 0.5,
        "informed": lambda x, y, rng, f, sigma: 0.5,
    }
    results = run_tiny_study(method=methods, n=30, scenarios=[{"sigma": [1, None]}])
    text = format_description(results)
    label = "assumed σ = 1"
    assert f"(σ = 1): ES, rule 3.1 (only in: {label}); informed (only in: {label})." in text
    assert "Given the true signal, as no real test is: informed." in text
    assert text.count("computes its own p-value") == 2
    assert text.count("Calibration: ") == 1


def test_method_without_the_null_is_marked():
    methods = {"theory_es": "theory_es", "plain": lambda x, y, rng: 0.5}
    results = run_tiny_study(method=methods, n=30, covariates=lambda x, rng: rng.random(len(x)))
    for text in (repr(results), results.to_markdown()):
        assert "may test another hypothesis: plain." in text
    assert "another hypothesis" not in results.to_markdown(methods="theory_es")


def test_config_with_method_properties_is_read_back(results, tmp_path):
    assert results.config["method_properties"]["knowing_sigma"] == {"": ["theory_es", "oracle_es"]}
    (tmp_path / "config.yaml").write_text(format_config(results.config), "utf-8")
    assert list(read_study(tmp_path / "config.yaml", None).method) == ["theory_es", "oracle_es"]
