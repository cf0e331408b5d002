"""What every fit can do, however its coefficients were found."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Block, Rows
from regress.data.passes import Plan, Result, through
from regress.data.sources import in_memory, open_rows
from regress.data.stream import Stream
from regress.data.table import Table
from regress.design.census import Scrutiny
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.errors import DataError, NotApplicableError, check_choice, checks_keywords, warn
from regress.formula.parser import formula_text, parse_formula
from regress.formula.terms import Formula, update
from regress.linalg.aliasing import Aliasing
from regress.models import curves, storage
from regress.models.predictor import Predictor, Request, encode, linear_predictor, observe_numbers
from regress.models.spec import Spec
from regress.report.summaries import Summary, coefficient_lines
from regress.report.text import Printout
from regress.transforms.variables import ModelFrame, warn_beyond_range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VERBS_OF_SOME_FITS = frozenset(
    [
        "se",
        "confint",
        "vcov",
        "influence",
        "display",
        "sigma",
        "r_squared",
        "adj_r_squared",
        "loglik",
        "aic",
        "bic",
        "rank",
        "df_residual",
        "deviance",
        "null_deviance",
        "penalty",
        "path",
    ]
)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printout, ABC):
    spec: Spec
    design: Design
    rows: Rows | None  # A snapshot of the training rows; a loaded fit has none.
    dropped: int

    @property
    @abstractmethod
    def estimates(self) -> Array:
        """A coefficient for each column, with zero for an aliased one."""

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used, without those of zero weight."""

    @abstractmethod
    def summary(self) -> Summary:
        pass

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """The numbers that a saved fit needs, as plain JSON values."""

    @property
    def formula(self) -> str:
        """The formula as it was typed.

        >>> fit.formula
        'price ~ livingArea + heating'
        """
        return self.spec.formula

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients under R's names, with NaN for an aliased one.

        >>> round(float(fit.coef["livingArea"]), 2)
        111.17
        """
        return self._by_column(self._with_gaps(self.estimates))

    @property
    def fitted(self) -> "pd.Series[float]":
        """The fitted values of the rows used, under the data's index.

        >>> fit.fitted.head(2).round().tolist()
        [106722.0, 220504.0]
        """
        index, (fitted, _) = self._fitted_and_residuals
        return pd.Series(fitted, index=index, name="fitted", copy=True)

    @property
    def residuals(self) -> "pd.Series[float]":
        """The residuals of the rows used; for `glm`, as in R, the deviance residuals.

        >>> fit.residuals.head(2).round().tolist()
        [25778.0, -39389.0]
        """
        index, (_, residuals) = self._fitted_and_residuals
        return pd.Series(residuals, index=index, name="residuals", copy=True)

    @checks_keywords
    def predict(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        new_levels: str = "error",
        aliased: str = "missing",
        type: str = "response",
    ) -> Any:
        """One prediction for each row of `data`, which may be a dict of single values.

        `interval` is "confidence" or "prediction". `new_levels` says what a level unseen in
        training gives: "error", "average" or "missing". `aliased` says what a row gives that a
        collinear fit cannot determine: "missing", "minimum_norm" or R's "zero".
        `type="link"` gives a `glm`'s
        linear predictor. Lazy data gives a lazy result.

        >>> fit.predict({"livingArea": 2000, "heating": "electric"}, interval="prediction").round()
                fit      lwr       upr
        0  228339.0  93595.0  363083.0
        """
        names = ["fit", "lwr", "upr"] if interval else ["fit"]
        request = self._request(interval, level, new_levels, aliased, type)
        if data is None:
            rows: Rows = self.used_rows("predict() without data")
        else:
            rows = self.design.predictors.open(open_rows(data))
        if isinstance(rows, Stream):
            return rows.map_lazily(partial(self.detached()._predict_chunk, names, request), names)
        assert isinstance(rows, Table)
        values = self._predict_table(rows, request)
        if interval:
            return pd.DataFrame(values.T, index=rows.index, columns=names, copy=False)
        return pd.Series(values[0], index=rows.index, name="fit", copy=False)

    def _request(
        self, interval: str | None, level: float, new_levels: str, aliased: str, type: str
    ) -> Request:
        check_choice("interval", interval, (None, "confidence", "prediction"))
        check_choice("new_levels", new_levels, ("error", "average", "missing"))
        check_choice("aliased", aliased, ("missing", "minimum_norm", "zero"))
        check_choice("type", type, ("response", "link"))
        margin = self.margin(interval, check_level(level)) if interval else None
        return Request(margin, new_levels, aliased, type)

    @checks_keywords
    def update(self, formula: Any = "~ .", data: Any = None) -> Self:
        """A new fit, with the same settings; `.` stands for what each side was before.

        >>> fit.update(". ~ . - heating + age").formula
        'price ~ livingArea + age'
        """
        known = (
            None
            if self.rows is None or data is not None
            else [*self.rows.names, *(self.spec.env or {})]
        )
        terms = update(self.design.terms, formula_text(formula), known)
        for advice in terms.advice:
            warn(advice)
        spec, change = self.spec.with_terms(terms), formula_text(formula)
        if spec.history is not None:
            keeps_terms = any(node.text == "." for node in parse_formula(change)[1].walk())
            history = spec.history.then({"formula": change}, terms) if keeps_terms else None
            spec = replace(spec, history=history)
        if data is not None:
            spec.check_portable("update(data=...)")
            refitted: Self = spec.fit(data)
            return refitted
        return self.refit(spec, self.training("update() without data"), terms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a small JSON file, for `load`. It holds no training rows and no code.

        >>> fit.save(folder / "fit.json")
        """
        storage.write(path, storage.record_of(self.spec, self.design, self.dropped, self.record()))

    @checks_keywords
    def plot_fit(
        self, x: str, by: str | None = None, bins: float | None = None, ax: Any = None
    ) -> "Figure":
        """The data against column `x`, with a fitted curve and its band for each level of `by`.

        `bins` adds the means of bins of that width. Other predictors are held at their median or
        most common level.

        >>> figure = fit.plot_fit("livingArea", by="heating", bins=200)
        """
        return curves.plot_fit(self, x, by, bins, ax)

    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient, under broom's headings."""
        return pd.DataFrame({"term": self.design.layout.names, "estimate": self.coef.to_numpy()})

    @checks_keywords
    def augment(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        new_levels: str = "error",
        aliased: str = "missing",
        type: str = "response",
    ) -> Any:
        """The rows of `data` with all their columns, and beside them `.fitted`.

        The options are those of `predict`, and an interval adds `.lower` and `.upper`. The result
        is the same kind of frame as `data`, lazy or not. Without `data`, it has the formula's
        columns on the rows used, then what the fit says of each row.

        >>> list(fit.augment(houses[["livingArea", "heating", "age"]]))
        ['livingArea', 'heating', 'age', '.fitted']
        >>> list(fit.augment())[3:]
        ['.fitted', '.resid', '.hat', '.cooksd', '.std.resid']
        """
        names = [".fitted", ".lower", ".upper"] if interval else [".fitted"]
        request = self._request(interval, level, new_levels, aliased, type)
        if data is not None:
            rows = self.design.predictors.open(open_rows(data))
            if isinstance(rows, Stream):
                work = partial(self.detached()._predict_chunk, names, request)
                return rows.map_lazily(work, names, keep_columns=True)
            assert isinstance(rows, Table)
            return rows.with_results(dict(zip(names, self._predict_table(rows, request))))
        said = self._said_of_each_row()
        if interval or type != "response":
            said |= dict(zip(names, self._predict_table(self.used_rows("augment()"), request)))
        table = self.used_rows("augment()")
        return table.to_pandas(self.design.variables.columns(), said)

    def _said_of_each_row(self) -> dict[str, Array]:
        return dict(zip([".fitted", ".resid"], self._fitted_and_residuals[1]))

    def lines(self) -> list[str]:
        body = coefficient_lines(self.design.layout.names, self._with_gaps(self.estimates).tolist())
        return ["", "Call:", self.call, "", *body, ""]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _VERBS_OF_SOME_FITS:
                raise self.not_applicable(name)
            raise AttributeError(f"a fit has no attribute {name!r}", name=name, obj=self)

    @property
    def call(self) -> str:
        return self.spec.call(self.design.terms)

    def not_applicable(self, verb: str) -> NotApplicableError:
        return NotApplicableError(f"{verb} does not apply to a {self.spec.method.name}() fit.")

    def refit(
        self, spec: Spec, rows: Rows, terms: Formula, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> Self:
        with rows.using_cores():
            fit: Any = spec.method.fit(spec, terms, rows, scrutiny)
        return fit  # type: ignore[no-any-return]

    def predictor(self) -> Predictor:
        aliasing = self.aliasing
        coefficients = self.estimates if aliasing is None else aliasing.minimum_norm(self.estimates)
        return Predictor(self.design, coefficients[:, None], [aliasing])

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what `save` writes, the user's own functions and the columns used."""
        import regress  # The function that reads pickles keeps its place at the top of the package.

        spec, table = self.spec, self.rows if isinstance(self.rows, Table) else None
        record = storage.record_of(spec, self.design, self.dropped, self.record())
        functions = {
            name: value
            for name, value in storage.env_used(spec, self.design).items()
            if callable(value)
        }
        rows = None
        if table is not None:
            rows = self._table("pickling").record(self._columns_used())
            rows["given"] = spec.labelled_by(table.given_index).per_row_values()
        return vars(regress)["_restore_pickle"], (record, functions, rows)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _columns_used(self) -> list[str]:
        reserved = self.spec.method.reserved_column()
        return [*self.design.variables.columns(), *([reserved] if reserved else [])]

    def detached(self) -> Self:
        """The fit without its rows, to be sent to the workers that hold them."""
        return replace(self, rows=None, spec=self.spec.without_data())

    def training(self, what: str) -> Rows:
        if self.rows is None:
            raise DataError(
                f"{what} needs the training rows, and a loaded fit does not hold them. "
                "Fit again with fit.update(data=...), or call predict on the data."
            )
        if isinstance(self.rows, Table):
            self.rows.check_unchanged()
        return self.rows

    def _table(self, what: str) -> Table:
        instead = "predict() streams its result; or fit to a part that fits in memory."
        return in_memory(self.training(what), what, instead)

    def used_rows(self, what: str) -> Table:
        table = self._table(what)
        return table.where(self.design.variables.complete) if self.dropped else table

    def run(self, what: str, plan: Plan[Result], rows: Rows | None = None) -> Result:
        """Run a plan whose blocks are the frames of the training rows."""
        rows = rows or self.training(what)
        return rows.run(through(self._frame_of, plan, self.design.layout.work_width))

    def per_row(self, what: str, compute: Callable[[ModelFrame], Array]) -> tuple[Any, Array]:
        """The index of the rows used, and what `compute` gives for them."""
        table = self._table(what)

        def work(block: Block) -> tuple[Array, Array]:
            frame = self._frame_of(block)
            return frame.mask(), compute(frame)

        masks, values = zip(*table.map(work, self.design.layout.work_width))
        index = table.index[np.concatenate(masks)] if self.dropped else table.index
        return index, np.concatenate(values, axis=-1)

    def observed(self, frame: ModelFrame) -> Array:
        """The response on the scale of the fitted values, and the weights."""
        y, weights = self._observe(frame)
        return np.array([y, np.ones(frame.size) if weights is None else weights])

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        return observe_numbers(self.design, frame)

    def linear_predictor(self, frame: ModelFrame, matrix: Matrix) -> Array:
        return linear_predictor(self.design, frame, matrix, self.estimates)

    def fitted_and_residuals(self, frame: ModelFrame) -> Array:
        fitted = self.linear_predictor(frame, self.design.layout.matrix(frame))
        return np.array([fitted, self.design.numeric_response(frame) - fitted])

    @cached_property
    def _fitted_and_residuals(self) -> tuple[Any, Array]:
        return self.per_row("a value for each row", self.fitted_and_residuals)

    @property
    def _frame_of(self) -> Callable[[Block], ModelFrame]:
        variables = self.design.variables
        return variables.frame if self.dropped else variables.known_complete

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(self.design.layout.names)

    def _by_column(self, values: Array) -> "pd.Series[float]":
        return pd.Series(values, index=self._names.view(), copy=True)

    def _with_gaps(self, values: Array) -> Array:
        return values

    def _mean(self, linear: Array) -> Array:
        return linear

    def margin(self, interval: str, level: float) -> Callable[[Matrix], Array]:
        """From model rows to the half-widths of their intervals."""
        raise self.not_applicable(f"a {interval} interval")

    @cached_property
    def aliasing(self) -> Aliasing | None:
        return None

    def _predict_chunk(self, names: list[str], request: Request, table: Table) -> pd.DataFrame:
        values = self._predict_table(self.design.predictors.open(table), request)
        return pd.DataFrame(values.T, index=table.index, columns=names)

    def _predict_table(self, table: Any, request: Request) -> Array:
        beyond_range: set[str] = set()

        def predict(block: Block) -> tuple[Array, int]:
            beyond_range.update(self.design.predictors.beyond_range(block))
            return self.predict_block(request, block)

        results = table.map(predict, self.design.layout.work_width)
        warn_beyond_range(beyond_range)
        if undetermined := sum([count for _, count in results]):
            warn(
                f"the fit's columns are collinear and cannot determine {undetermined:,} of these "
                'rows, which are given as NaN. Pass aliased="minimum_norm" for the most cautious '
                'number, or aliased="zero" for the one that R gives.'
            )
        return results[0][0] if len(results) == 1 else np.concatenate([r[0] for r in results], 1)

    def predict_block(self, request: Request, block: Block) -> tuple[Array, int]:
        """A row of predictions, then any bounds; and how many the fit could not determine."""
        margin, new_levels, aliased, scale = request
        frame = self.design.predictors.frame(block)
        matrix, unseen = encode(self.design, frame, refuse_unseen=new_levels == "error")
        matrix = matrix.compacted()
        if aliased == "minimum_norm" and self.aliasing is not None:
            matrix = self.aliasing.projected(matrix)
        values = self.linear_predictor(frame, matrix)[None]
        if margin is not None:
            values = values + np.array([[0], [-1], [1]]) * margin(matrix)
        if unseen is not None and new_levels == "missing":
            values[:, unseen] = np.nan
        count = 0
        if aliased == "missing" and self.aliasing is not None:
            undetermined = self.aliasing.undetermined(matrix)
            count = int(np.count_nonzero(undetermined & ~np.isnan(values[0])))
            values[:, undetermined] = np.nan
        if scale == "response":
            values = self._mean(values)
        return frame.spread(values), count


def check_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, as in 0.95; got {level!r}.")
    return level
