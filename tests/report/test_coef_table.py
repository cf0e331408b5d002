"""`coef_table`, its exports and its plot; and the trace of `step`."""

import shutil
import subprocess

import pytest
from conftest import same

from regress import DataError, coef_table, glm, lm, multinom, ridge, step

AWKWARD = r"<i>a_b & 5% $x^2$ {c} | #1 ~ [d]* αΔ"


def test_each_fit_shows_its_own_errors_and_figures(d):
    plain, robust = lm("y ~ x + g", d), lm("y ~ x + z + I(2 * z)", d, cluster="many")
    table = coef_table({"plain": plain, "robust": robust, "logit": glm("hit ~ x", d)}).table
    at = list(table.index).index("x")
    assert table["plain"].iloc[at : at + 2].tolist() == [
        f"{plain.coef['x']:.4f}***",
        f"({plain.se['x']:.4f})",
    ]
    assert table.loc["I(2 * z)"].tolist() == ["", "NA", ""]
    assert table.loc["R2"].tolist() == [f"{plain.r_squared:.3f}", f"{robust.r_squared:.3f}", ""]
    assert table.loc["Std. errors", "robust"] == "HC1, clustered by many (20 clusters)"
    assert table.loc["Response"].tolist() == ["y", "y", "hit"]


def test_rows_are_kept_dropped_and_renamed(d):
    fits = [lm("y ~ x + g", d), ridge("y ~ z + g", d, 1), multinom("g ~ x", d)]
    found = coef_table(fits, keep=["g", "x", "z"], drop="gc", rename={"x": "Size", "z": "Size"})
    assert [name for name in found.table.index if name][:4] == ["gb", "Size", "b:x", "c:x"]
    with pytest.raises(DataError, match="Did you mean 'gb'"):
        coef_table(fits, keep="gB")
    with pytest.raises(DataError, match="two coefficients"):
        coef_table(fits, rename={"gb": "x"})


def test_labels_stay_text(d, tmp_path):
    table = coef_table({AWKWARD: lm("y ~ x", d)}, rename={"x": AWKWARD})
    assert "<i>" not in table.to_html() + table.to_markdown()
    assert (
        len(
            {
                line.replace(r"\|", "").count("|")
                for line in table.to_markdown().split("\n\n")[0].splitlines()
            }
        )
        == 1
    )
    assert table.to_latex().count(r"a\_b \& 5\% \$x") == 2
    if shutil.which("pdflatex"):
        document = rf"\documentclass{{article}}\begin{{document}}{table.to_latex()}\end{{document}}"
        (tmp_path / "table.tex").write_text(document)
        subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True)


def test_the_plot_has_each_interval(d):
    pytest.importorskip("matplotlib")
    fit = lm("y ~ x + z", d, vcov="HC1")
    (ax,) = coef_table([fit, lm("y ~ z", d)], level=0.9).plot().axes
    same([segment[:, 0] for segment in ax.collections[0].get_segments()], fit.confint(0.9)[1:])


def test_step_shows_its_path(d, capsys):
    chosen = step(lm("y ~ x + many + z", d), k="bic", trace=True)
    start, last = capsys.readouterr().out.split("Step:")
    assert start.splitlines()[4].startswith("- many 19")
    assert last.splitlines()[1] == chosen.formula == "y ~ x + z"


def test_a_table_for_a_paper(d):
    fits = [lm(formula, d, cluster="many") for formula in ("y ~ x", "y ~ x + w + k")]
    p_value = fits[1].p_values["w"]
    table = coef_table(fits, stars=[p_value * 1.01, p_value / 2, 1e-9], drop=["AIC", "k"])
    assert [table.table.loc[name, "(2)"].count("*") for name in ("x", "w")] == [3, 1]
    assert not {"AIC", "k"} & set(table.table.index)
    assert table.to_latex().count("clustered by many") == 1
    with pytest.raises(ValueError, match="stars takes"):
        coef_table(fits, stars=[10, 5])
