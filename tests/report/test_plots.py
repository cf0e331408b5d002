"""What the figures show."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, simulated

from regress import DataError, cross_validate, datasets, glm, lm, ridge

pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_diagnostics_label_the_extreme_row(d):
    d.loc[17, "y"] += 30
    for fit in (
        lm("y ~ x + g", d.rename("row {}".format)),
        glm("y ~ x", d.rename("row {}".format), "Gamma"),
    ):
        figure = fit.plot()
        assert len(figure.axes) == 4
        assert all("row 17" in [text.get_text() for text in ax.texts] for ax in figure.axes)


def test_a_crowd_is_thinned_without_losing_its_outlier():
    d = simulated(60_000)
    d.loc[5, "y"] = 500
    dots = np.concatenate([line.get_ydata() for line in lm("y ~ x", d).plot_fit("x").axes[0].lines])
    assert len(dots) < 10_000
    assert dots.max() == 500


def test_curves_hold_other_predictors_at_typical_values(d):
    d = d[:199]
    fit, ax = lm("y ~ poly(x, 2) * g + z", d), pyplot.subplots()[1]
    assert fit.plot_fit("x", by="g", bins=2, ax=ax) is ax.figure
    curve, means = ax.lines[:2]
    same(curve.get_ydata(), fit.predict({"x": curve.get_xdata(), "g": "a", "z": d.z.median()}))
    own = d[d.g == "a"]
    same(means.get_ydata(), own.y.groupby((own.x / 2).round()).mean())
    assert [tick.get_text() for tick in fit.plot_fit("g").axes[0].get_xticklabels()] == list("abc")
    with pytest.raises(DataError, match="not a predictor"):
        fit.plot_fit("k")


def test_users_text_is_not_mathematics(d):
    d = d.rename(columns={"x": "$a_$"}).assign(g=r"_$\bad$" + d.g)
    formula = "y ~ `$a_$` + g"
    figures = [
        lm(formula, d).plot(),
        lm(formula, d).plot_fit("$a_$", by="g"),
        ridge(formula, d).plot(),
        ridge(formula, d, 1).plot_fit("g"),
        cross_validate([formula, "y ~ 1"], d).plot(),
    ]
    for figure in figures:
        figure.canvas.draw()
    assert figures[1].axes[0].get_xlabel() == r"\$a_\$"


def test_a_weekly_pattern_is_drawn_on_every_day():
    d = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1400)})
    d["y"] = (d.day.dt.day_of_week > 4) + np.random.default_rng(0).normal(size=1400)
    fit = lm("y ~ weekdays(day)", d)
    curve = max(fit.plot_fit("day").axes[0].lines, key=lambda line: line.get_linestyle() == "-")
    np.testing.assert_allclose(curve.get_ydata(), fit.fitted)


def test_roc_curves_of_two_models_share_a_legend():
    houses = datasets.saratoga()
    ax = glm("centralAir ~ age", houses).plot_roc(label="age").axes[0]
    glm("centralAir ~ price", houses).plot_roc(ax=ax, label="price")
    assert [text.get_text().split()[0] for text in ax.get_legend().texts] == ["age", "price"]
