"""R's `lm()` for Python: R's formulas, R's numbers and an honest comparison of models."""

from regress import datasets
from regress.errors import DataError, FormulaError, RegressWarning
from regress.models.anova import anova, drop1, vif
from regress.models.glm.fit import GeneralizedFit, glm
from regress.models.linear import LinearFit, lm
from regress.models.loading import load
from regress.models.matrices import model_matrix
from regress.models.penalised import PenalisedFit, lasso, ridge
from regress.selection.comparison import Comparison
from regress.selection.folds import cross_validate
from regress.selection.holdout import compare
from regress.selection.splitting import split
from regress.selection.stepwise import step

__all__ = [
    "Comparison",
    "DataError",
    "FormulaError",
    "GeneralizedFit",
    "LinearFit",
    "PenalisedFit",
    "RegressWarning",
    "anova",
    "compare",
    "cross_validate",
    "datasets",
    "drop1",
    "glm",
    "lasso",
    "lm",
    "load",
    "model_matrix",
    "ridge",
    "split",
    "step",
    "vif",
]
