import numpy as np
from helpers import run_tiny_study
from matplotlib.text import Text


def compute_pvalue(x, y, rng):
    return (x[0] + y[0] + rng.random()) % 1


def test_generated_data_reproduce_a_pvalue():
    results = run_tiny_study(method=compute_pvalue, n=30, noise=lambda x, rng: rng.random(len(x)))
    data = results.generate_data(30, 1, 3)
    expected = results.replications.query("c == 1 and replication == 3")["pvalue"].item()
    np.testing.assert_allclose(compute_pvalue(data.x, data.y, data.rng), expected)


def test_plot_passes_on_its_options():
    results = run_tiny_study(method=["theory_es", "discrepancy"])
    figure = results.plot(methods="discrepancy", bands=False, caption=False)
    text = " ".join(item.get_text() for item in figure.findobj(Text))
    assert "Discrepancy" in text
    assert "rule 3.1" not in text
    assert "replications" not in text
    assert not figure.axes[0].collections
