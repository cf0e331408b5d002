"""`Estimator`: a way of fitting, with its settings. A new model is a subclass of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from regress.data.block import Rows
from regress.data.parts import NO_FOLDS, Folds
from regress.design.model_data import FirstPass, ModelData
from regress.design.options import Options
from regress.design.prepare import prepare
from regress.formula.terms import Formula
from regress.models.prediction import Predictor


class _Predicts(Protocol):
    def _predictor(self, member: int) -> Predictor: ...


FitType = TypeVar("FitType", bound=_Predicts, covariant=True)

ESTIMATORS: dict[str, type["Estimator[Any]"]] = {}


class Batch(Generic[FitType]):
    """The fits of several formulas to the same rows, which are its members, numbered from 0.

    A subclass may know how members would predict without some rows. All others are fitted again.
    """

    def __init__(self, fits: Sequence[FitType]) -> None:
        self._fits = fits

    def fits(self) -> Sequence[FitType]:
        return self._fits

    def predictors(self) -> list[Predictor]:
        return [fit._predictor(member) for member, fit in enumerate(self.fits())]

    def without_fold(self, fold: int) -> list[Predictor]:
        """Predictors of some members as if they had been fitted without this fold."""
        return []

    def without_each_row(self) -> tuple[list[Predictor], dict[int, list[int]]]:
        """Predictors that leave out the row they predict, and by member the rows they cannot."""
        return [], {}


class Estimator(ABC, Generic[FitType]):
    """A subclass is a frozen dataclass, whose fields are settings that JSON can hold."""

    name: ClassVar[str]  # That of the public function, by which a saved fit finds its estimator.
    fit_type: ClassVar[type]  # What `restore` builds, unless that is overridden.

    takes_bars: ClassVar[bool] = False  # Whether it can absorb effects and use instruments.

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            ESTIMATORS[cls.name] = cls

    def prepare(
        self,
        formulas: Sequence[Formula],
        rows: Rows,
        options: Options,
        check_columns: bool = True,
        folds: Folds = NO_FOLDS,
    ) -> ModelData:
        return prepare(
            formulas,
            rows,
            options,
            first_pass=self.first_pass,
            folds=folds,
            check_columns=check_columns,
            takes_bars=self.takes_bars,
        )

    @abstractmethod
    def fit(self, data: ModelData) -> FitType:
        """Find the coefficients. It must not warn, since it may be run for each of many folds."""

    def fit_many(self, data: ModelData, formulas: Sequence[Formula]) -> Batch[FitType]:
        """Fit each of the formulas for which the data was prepared."""
        if len(formulas) == 1:
            return Batch([self.fit(data)])
        return Batch([self.fit(data.only(formula)) for formula in formulas])

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> FitType:
        """The fit whose `_numbers` these are."""
        coefficients = np.reshape(numbers["coefficients"], data.design.layout.width)
        fit: FitType = self.fit_type(data, self, coefficients)
        return fit

    @property
    def first_pass(self) -> FirstPass | None:
        """What `fit` will give to `data.run_first`, which can save large data a pass."""
        return None

    @property
    def reserved_columns(self) -> list[str]:
        """The columns that steer the fit, and that `.` therefore leaves out."""
        return []

    @property
    def default_metric(self) -> str:
        return "rmse"

    @property
    def is_multiclass(self) -> bool:
        """Whether its fits give a probability for each class, and not one number for a row."""
        return False

    def with_default_family(self, family: str) -> Self:
        """The estimator of this family, if it takes one and was given none."""
        return self

    def checked_for(self, metric: str | None, rows: Rows, options: Options) -> Self:
        """The estimator as a comparison will use it. The metric is None if it is a function."""
        return self

    def settings(self) -> dict[str, Any]:
        return dict(vars(self))

    def arguments(self) -> list[str]:
        """The settings that a printed call shows."""
        return [f"{name} = {value!r}" for name, value in self.settings().items()]

    def call(self, formula: str, options: Options) -> str:
        listed = ", ".join([formula, *self.arguments(), *options.arguments()])
        return f"{self.name}(formula = {listed})"

    def label(self, formula: str) -> str:
        """The name of a model in a comparison, if the user gives it none."""
        return f"{self.name}({', '.join([formula, *self.arguments()])})"
