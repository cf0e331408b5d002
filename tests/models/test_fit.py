"""What every fit offers, and what it says of the rest."""

import numpy as np
import pytest
from conftest import same

from regress import anova, glm, lm, ridge, step


def test_broom_tables(d):
    d.loc[3, "x"] = np.nan
    fit = lm("log(y) ~ x + g", d)
    same(fit.tidy().iloc[:, 1:], fit.summary().coefficients)
    assert fit.glance().loc[0, ["AIC", "df", "nobs"]].tolist() == [fit.aic, 3, 199]
    rows = fit.augment()
    assert rows[["y", "x", "g"]].equals(d.dropna()[["y", "x", "g"]])
    same(rows[".fitted"] + rows[".resid"], np.log(rows.y))
    same(rows[".hat"].sum(), fit.rank)


def test_a_verb_that_does_not_apply_says_so(d):
    shrunk, logit = ridge("y ~ x + z", d), glm("hit ~ x", d)
    for ask in (
        lambda: shrunk.se,
        lambda: shrunk.confint(),
        lambda: shrunk.predict(d, interval="confidence"),
        lambda: anova(shrunk),
        lambda: step(shrunk),
        lambda: logit.r_squared,
        lambda: logit.predict(d, interval="prediction"),
    ):
        with pytest.raises(ValueError, match="does not apply"):
            ask()


def test_a_function_called_as_a_method_is_pointed_to(d):
    with pytest.raises(AttributeError, match=r"Call regress.anova\(fit\)"):
        lm("y ~ x", d).anova()
