"""What a new model can rely on."""

from dataclasses import dataclass

import numpy as np
import pytest

from regress import compare
from regress.data.passes import ask
from regress.design.options import Options
from regress.models.estimator import Estimator
from regress.models.fit import Fit, fit_model


def size_and_total(data):
    return ask(lambda frame: np.array([frame.size, data.design.response(frame).sum()]), np.add)


@dataclass(frozen=True)
class ShrunkenMean(Estimator):
    prior_rows: int = 0
    name = "shrunken_mean"
    fit_type = Fit
    first_pass = staticmethod(size_and_total)

    def fit(self, data):
        size, total = data.run_first(size_and_total)
        return Fit(data, self, np.array([total / (size + self.prior_rows)]))


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_first_pass_may_give_an_array(size):
    fit = fit_model(ShrunkenMean(), "y ~ 1", {"y": np.arange(size)}, Options())
    assert fit.coef.tolist() == [(size - 1) / 2]


def test_settings_tell_models_apart_in_a_comparison(d):
    fits = [fit_model(ShrunkenMean(rows), "y ~ 1", d, Options()) for rows in (0, 5)]
    assert set(compare(fits, d).fits) == {f"shrunken_mean(y ~ 1, prior_rows = {n})" for n in (0, 5)}


def test_too_few_coefficients_are_refused(d):
    with pytest.raises(ValueError, match="one coefficient for each column"):
        fit_model(ShrunkenMean(), "y ~ x", d, Options())
