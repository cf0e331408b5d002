"""R's `lm()` for Python: R's formulas, R's numbers and an honest comparison of models."""

from regress import datasets
from regress.errors import DataError, FormulaError, RegressWarning
from regress.inference.hypotheses import HypothesisTest
from regress.models.anova import anova, drop1, vif
from regress.models.coef_table import CoefTable, coef_table
from regress.models.glm.estimator import glm
from regress.models.glm.fit import GeneralizedFit
from regress.models.linear.estimator import lm
from regress.models.linear.fit import LinearFit
from regress.models.matrices import model_matrix
from regress.models.multinom.estimator import multinom
from regress.models.multinom.fit import MultinomialFit
from regress.models.old_pickles import read_old_pickle
from regress.models.penalised.calls import elastic_net, lasso, ridge
from regress.models.penalised.fit import PenalisedFit
from regress.models.saving import load
from regress.models.saving import restore_pickle as _restore_pickle
from regress.models.template import Template
from regress.selection.comparison import Comparison
from regress.selection.folds import cross_validate
from regress.selection.holdout import compare
from regress.selection.splitting import split
from regress.selection.stepwise import step

__version__ = "0.2.0"

# Every pickle of a fit names this function, so it must keep this name in every release.
_restore_pickle.__module__, _restore_pickle.__qualname__ = __name__, "_restore_pickle"

__all__ = [
    "CoefTable",
    "Comparison",
    "DataError",
    "FormulaError",
    "GeneralizedFit",
    "HypothesisTest",
    "LinearFit",
    "MultinomialFit",
    "PenalisedFit",
    "RegressWarning",
    "Template",
    "anova",
    "coef_table",
    "compare",
    "cross_validate",
    "datasets",
    "drop1",
    "elastic_net",
    "glm",
    "lasso",
    "lm",
    "load",
    "model_matrix",
    "multinom",
    "read_old_pickle",
    "ridge",
    "split",
    "step",
    "vif",
]
