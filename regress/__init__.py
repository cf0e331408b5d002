"""R's `lm()` for Python: R's formulas, R's numbers and an honest comparison of models."""

from regress import datasets
from regress.errors import DataError, FormulaError, RegressWarning
from regress.models.anova import anova, drop1, vif
from regress.models.glm.estimator import glm
from regress.models.glm.fit import GeneralizedFit
from regress.models.linear import LinearFit, lm
from regress.models.matrices import model_matrix
from regress.models.old_pickles import read_old_pickle
from regress.models.penalised import PenalisedFit, lasso, ridge
from regress.models.saving import load
from regress.models.saving import restore_pickle as _restore_pickle
from regress.selection.comparison import Comparison
from regress.selection.folds import cross_validate
from regress.selection.holdout import compare
from regress.selection.splitting import split
from regress.selection.stepwise import step

__version__ = "0.1.0"

# Every pickle of a fit names this function, so it must keep this name in every release.
_restore_pickle.__module__, _restore_pickle.__qualname__ = __name__, "_restore_pickle"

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
    "read_old_pickle",
    "ridge",
    "split",
    "step",
    "vif",
]
