"""Other libraries, each from a frame to coefficients and standard errors."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import glum
import numpy as np
import polars as pl
import polars_ds
import pyfixest
import statsmodels.formula.api as smf

from regress import lm


def ours(formula, data, **options):
    def run():
        fit = lm(formula, data, **options)
        return fit.coef, fit.se

    return run


def in_python(formula):
    return formula.replace("^", "**")


def with_statsmodels(formula, data):
    def run():
        fit = smf.ols(in_python(formula), data).fit()
        return fit.params, fit.bse

    return run


def with_pyfixest(formula, data):
    def run():
        fit = pyfixest.feols(
            in_python(formula), data, vcov="iid", copy_data=False, store_data=False
        )
        return fit.coef(), fit.se()

    return run


def with_polars_ds(columns, data, weights=None, **options):
    """It has no formulas, so it is given ready expressions and a ready polars frame."""
    frame, target = pl.from_pandas(data), pl.col("y")
    if weights:  # Its own weights option fails on polars 2, so the rows are scaled for it.
        root = pl.col(weights).sqrt()
        columns, target = [root, *[column * root for column in columns]], target * root

    def run():
        report = polars_ds.lin_reg_report(*columns, target=target, add_bias=not weights, **options)
        table = frame.select(report.alias("report")).unnest("report")
        return table["beta"].to_numpy(), table["std_err"].to_numpy()

    return run


def with_glum(formula, data, family="normal"):
    def run():
        model = glum.GeneralizedLinearRegressor(
            family=family, alpha=0, formula=in_python(formula), drop_first=True
        ).fit(data)
        return (np.append(model.intercept_, model.coef_),)

    return run


@cache
def r_session():
    command = [shutil.which("Rscript"), str(Path(__file__).with_name("serve.R"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask_r(code):
    session = r_session()
    session.stdin.write(code + "\n")
    session.stdin.flush()
    return np.array(session.stdout.readline().split(), dtype=float)


def send_to_r(data):
    """Make the frame R's `d`. False if there is no R."""
    if not shutil.which("Rscript"):
        return False
    ask_r("d <- list(); 0")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "column")
        for name, column in data.items():
            is_factor = column.dtype == "category"
            (column.cat.codes if is_factor else column).to_numpy(float).tofile(path)
            values = f"readBin('{path.as_posix()}', 'double', {len(data)})"
            if is_factor:
                labels = ", ".join(map(repr, column.cat.categories))
                values = f"factor({values}, labels = c({labels}))"
            ask_r(f"d${name} <- {values}; 0")
    ask_r("d <- as.data.frame(d); 0")
    return True


class InR:
    """R code that gives a matrix with a column for each part of the answer."""

    def __init__(self, code, parts=2, repeats=1):
        self.code, self.parts, self.repeats, self.seconds = code, parts, repeats, None

    def __call__(self):
        self.seconds, *answer = ask_r(f"timed(function() {{ {self.code} }}, {self.repeats})")
        return np.reshape(answer, (self.parts, -1))


def in_r(formula, data):
    if not send_to_r(data):
        return {}
    contenders = {"R lm": InR(f"coef(summary(lm({formula}, d)))[, 1:2]")}
    if ask_r("requireNamespace('fixest', quietly = TRUE) + 0")[0]:
        code = f"fit <- fixest::feols({formula}, d, vcov = 'iid', nthreads = 0)"
        contenders["R fixest"] = InR(f"{code}; cbind(coef(fit), fixest::se(fit))")
    return contenders
