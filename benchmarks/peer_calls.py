"""The peers' side of `calls`."""

import copy
import io
import pickle
from functools import cached_property

import formulaic
import glum
import matplotlib.pyplot as pyplot
import numpy as np
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import OneHotEncoder
from statsmodels.iolib.summary2 import summary_col

from benchmarks import peers

SMALL, FULL = "y ~ x1 + g", "y ~ x1 + x2 + bs(x3, df=5) + g"
# It has no column with gaps, since R places the knots before it drops rows, and glum after.
LOGIT = FULL.replace("y ~", "hit ~").replace("x2", "z")
ABSORBED, INSTRUMENTED = "y ~ x1 + x2 | school + g", "y ~ x2 | school | x1 ~ z"


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


class PeerCalls:
    def __init__(self, data):
        self.data = data
        self.fit, self.small = self.wls(), self.wls(SMALL)
        self.logit = smf.logit("hit ~ x1 + x3", data).fit(disp=False)

    def by_name(self):
        data, fit, logit = self.data, self.fit, self.logit
        clusters = data.school[fit.fittedvalues.index]
        study = pyfixest.feols("y ~ i(g, x1) | school", data)
        encoder = make_column_transformer(
            ("passthrough", ["x1"]), (OneHotEncoder(drop="first"), ["g"]), sparse_threshold=0
        )
        statsmodels = {
            "lm": lambda: self.wls().bse,
            "lm, residuals": lambda: self.wls().resid,
            "confint, tidy, glance, display": lambda: (
                self.fresh().summary2().tables[1].iloc[:, -2:]
            ),
            "influence": lambda: self.influence()[0],
            "augment": lambda: data.dropna().assign(**dict(zip("abc", self.influence()))).a,
            "vcov, HC3": lambda: self.fresh().cov_HC3,
            "vcov, clustered": lambda: (
                self.fresh().get_robustcov_results("cluster", groups=clusters).cov_params()
            ),
            "test": lambda: (fit.f_test("x1 = x2").fvalue, fit.t_test("x1 = x2").summary_frame())[
                0
            ],
            "slopes": lambda: logit.get_margeff().summary_frame()["dy/dx"],
            "pairs": lambda: self.small.t_test_pairwise("g").result_frame["std err"],
            "coef_table": lambda: str(summary_col([self.small, fit], stars=True)) and fit.params,
            "anova": lambda: sm.stats.anova_lm(fit, typ=2)["sum_sq"],
            "anova, nested": lambda: sm.stats.anova_lm(
                *[smf.ols(f, data).fit() for f in (SMALL, SMALL + " + x3")]
            )["ssr"],
            "update": lambda: self.wls(SMALL + " + x2").params,
            "save, load": lambda: pickle.loads(pickle.dumps(fit)).params,
            "compare": self.compared,
            "plot_fit": lambda: drawn(sm.graphics.plot_fit(fit, "x1", vlines=False)),
        }
        scikit_learn = {
            "lm, imputed": lambda: least_squares(
                SimpleImputer(strategy="median").fit_transform(data[["x1", "x2"]]), data.y
            ),
            "lm, lags": lambda: least_squares(data.x1.shift([1, 2])[2:], data.y[2:]),
            "FormulaTransformer": lambda: encoder.fit_transform(data)[0],
            "split": self.three_parts,
            "cross_validate": self.folds,
            "confusion": lambda: metrics.confusion_matrix(data.hit, logit.predict(data) > 0.5),
            "multinom": self.multinomial,
            "ridge": lambda: self.penalised(linear_model.RidgeCV(np.geomspace(1e-3, 1e6, 100))),
            "lasso": lambda: self.penalised(linear_model.LassoCV(cv=10)),
            "elastic_net": lambda: (
                linear_model.ElasticNet(0.1, precompute=True)
                .fit(data[["x1", "x3", "z"]], data.y)
                .coef_
            ),
            "plot_roc": lambda: drawn(
                metrics.RocCurveDisplay.from_predictions(data.hit, logit.predict()).figure_
            ),
        }
        return {
            **{name: ("statsmodels", call) for name, call in statsmodels.items()},
            **{name: ("scikit-learn", call) for name, call in scikit_learn.items()},
            "lm, absorbed": (
                "pyfixest",
                lambda: pyfixest.feols(ABSORBED, data, {"CRV1": "school"}).se(),
            ),
            "lm, instruments": ("pyfixest", lambda: pyfixest.feols(INSTRUMENTED, data, "iid").se()),
            "plot_event_study": ("pyfixest", lambda: drawn(study.iplot(plot_backend="matplotlib"))),
            "model_matrix": (
                "formulaic",
                lambda: formulaic.model_matrix(FULL, data).rhs.iloc[0, :3],
            ),
            "glm": ("glum", self.logistic),
            "summary": self.in_r("capture.output(found <- print(summary(fit))); coef(found)[, 2]"),
            "predict": self.in_r("na.omit(predict(fit, d))"),
            "predict, interval": self.in_r(
                "na.omit(predict(fit, d, interval = 'confidence')[, 2])"
            ),
            "means": self.in_r("summary(emmeans::emmeans(small, 'g'))$emmean"),
            "drop1": self.in_r("drop1(fit, test = 'F')$RSS"),
            "vif": self.in_r("car::vif(fit)[, 1]"),
            "step": self.in_r("coef(step(fit, trace = 0))"),
            "plot": self.in_r("plot(fit, ask = FALSE); 0") if len(data) < 100_000 else ("R", None),
        }

    def wls(self, formula=FULL, rows=None):
        rows = self.data if rows is None else rows
        return smf.wls(formula, rows, weights=rows.w).fit()

    def fresh(self):
        """Results with nothing cached but the model's pseudo-inverse."""
        return copy.copy(self.fit.model).fit()

    def arrays(self, formula=FULL):
        y, x = formulaic.model_matrix(formula, self.data)
        return np.asarray(x), np.asarray(y)[:, 0], self.data.w.to_numpy()[x.index]

    def penalised(self, estimator):
        x, y, w = self.arrays()
        return estimator.fit(x[:, 1:] / x[:, 1:].std(axis=0), y, sample_weight=w)

    def three_parts(self):
        train, rest = train_test_split(self.data, train_size=0.6, random_state=0)
        return train, *train_test_split(rest, train_size=0.5, random_state=0)

    def compared(self):
        parts = self.three_parts()
        fits = [self.wls(formula, parts[0]) for formula in (SMALL, FULL)]
        return [[fit.predict(part) for part in parts] for fit in fits]

    def folds(self):
        for x, y, w in map(self.arrays, (SMALL, FULL)):
            cross_val_predict(
                linear_model.LinearRegression(), x, y, cv=10, params={"sample_weight": w}
            )

    def influence(self):
        found = sm.OLS(self.fit.model.wendog, self.fit.model.wexog).fit().get_influence()
        return found.hat_matrix_diag, found.resid_studentized_internal, found.cooks_distance[0]

    def logistic(self):
        options = {"family": "binomial", "alpha": 0, "formula": LOGIT, "drop_first": True}
        model = glum.GeneralizedLinearRegressor(**options, gradient_tol=1e-6)
        model.fit(self.data, sample_weight=self.data.w)
        return np.append(model.intercept_, model.coef_)

    def multinomial(self):
        model = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
        model.fit(self.data[["x1", "y"]], self.data.g)
        found = np.column_stack([model.intercept_, model.coef_])
        return found[1:] - found[0]

    @cached_property
    def has_r(self):
        fits = f"fit <- lm({FULL}, d, weights = w); small <- lm({SMALL}, d, weights = w)"
        has_r = peers.send_to_r(self.data.astype({"g": "category"}))
        return has_r and len(peers.ask_r(f"library(splines); {fits}; png(tempfile()); 0"))

    def in_r(self, code):
        return "R", self.has_r and peers.InR(code, 1, 1 + 10_000 // len(self.data))


def least_squares(x, y):
    model = linear_model.LinearRegression().fit(x, y)
    return np.append(model.intercept_, model.coef_)
