"""The identities and refusals of `anova` and `vif`."""

import numpy as np
import pytest
from conftest import same

from regress import DataError, anova, lm, model_matrix, vif


@pytest.mark.parametrize(
    "formula", ["y ~ g * hit * x", "y ~ g / hit + z", "y ~ 0 + g + hit", "y ~ x + g:x"]
)
def test_type_3_is_dropping_each_terms_columns_under_sum_contrasts(d, formula):
    contrasts = {name: "sum" for name in ("g", "hit") if name in formula}
    summed = lm(formula, d, contrasts=contrasts)
    matrix = model_matrix(formula, d, contrasts=contrasts).to_numpy()
    losses = [
        np.linalg.lstsq(np.delete(matrix, span, axis=1), d.y, rcond=None)[1][0] - summed.deviance
        for span in summed._design.layout.spans.values()
    ]
    for kind in ("treatment", "helmert"):
        fit = lm(formula, d, contrasts=dict.fromkeys(contrasts, kind))
        same(anova(fit, type=3)["Sum Sq"][:-1], losses, rtol=1e-7)


def test_anova_refuses_different_rows_even_if_equally_many(d):
    d.loc[[0, 1], "y"] = 50.0
    d.loc[0, "x"] = d.loc[1, "z"] = np.nan
    for other in (lm("y ~ z", d), lm("y ~ x + z", d), lm("y ~ x", d.assign(y=d.y + 1))):
        with pytest.raises(DataError, match="different rows"):
            anova(lm("y ~ x", d), other)
    d["y"] = d.index % 2
    with pytest.raises(DataError, match="different rows"):
        anova(lm("y ~ k", d[:100]), lm("y ~ k + w", d[100:]))


def test_aliased_fits_have_no_vif_or_type_3(d):
    fit = lm("y ~ x + I(2 * x)", d)
    for table in (vif, lambda fit: anova(fit, type=3)):
        with pytest.raises(DataError, match=r"I\(2 \* x\)"):
            table(fit)
