"""`step`: add and drop one term at a time while an information criterion falls."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple

import pandas as pd

from regress.data.block import Rows
from regress.data.progress import count_pass, counting_passes
from regress.design.layout import code_terms
from regress.design.options import Options
from regress.errors import DataError, FormulaError, check_choice, checks_keywords, warn
from regress.formula.parser import formula_text, parse_formula
from regress.formula.terms import Formula, History, Term, columns_in, expand, label
from regress.formula.updating import update, update_with_history
from regress.models.estimator import Estimator
from regress.models.fit import AnyFit, Fit, fit_checked, fit_quietly, require_fit
from regress.report.tables import ResultTable


@checks_keywords
def step(
    fit: AnyFit, scope: Any = None, direction: str = "both", k: float | str = 2, trace: bool = False
) -> AnyFit:
    """Choose terms stepwise by AIC, as R's `step` does. A term stays while another contains it.

    Parameters
    ----------
    fit : Fit
        Where the search starts, from `lm` or `glm`.
    scope : str or dict, optional
        The largest model, such as "~ .^2", or a dict with "lower" and "upper". Every model uses the
        rows that are complete for the whole scope.
    direction : {"both", "backward", "forward"}
        Whether terms may be dropped, added or both.
    k : float or "bic", default 2
        The cost of a coefficient.
    trace : bool, default False
        Prints each model on the way, with the criterion of every move from it.

    Returns
    -------
    Fit
        The chosen model. A comparison repeats the search on each of its training parts.

    Examples
    --------
    >>> step(lm("price ~ livingArea + rooms + sewer", houses), k="bic").formula
    'price ~ livingArea'
    """
    check_choice("direction", direction, ("both", "backward", "forward"))
    if isinstance(k, str):
        check_choice("k, if it is not a number,", k.lower(), ("aic", "bic"))
    require_fit(fit, "step")._criterion(2)
    with counting_passes():
        return _search(fit, _scope_as_text(fit, scope), direction, k, is_quiet=False, trace=trace)


def search_again(history: History, estimator: Estimator[Fit], rows: Rows, options: Options) -> Fit:
    """Make the same moves that led to a fit, with only these rows to go by."""
    start = expand(history.start, [])
    fit = fit_quietly(estimator, start, rows, options.for_formula(start))
    for move in history.moves:
        if "formula" in move:
            changed = update_with_history(fit._design.formula, move["formula"], None)
            fit = fit_quietly(estimator, changed, rows, options.for_formula(changed))
        else:
            fit = _search(fit, move["scope"], move["direction"], move["k"], is_quiet=True)
    return fit


class _Move(NamedTuple):
    criterion: float
    rank: int
    sign: str
    term: Term


def _search(
    start: AnyFit,
    scope: dict[str, str],
    direction: str,
    k: float | str,
    is_quiet: bool,
    trace: bool = False,
) -> AnyFit:
    formula = start._design.formula
    history = formula.history or History(formula.written_out(), [], [])
    lower, upper = _read_scope(formula, scope, direction)
    models = _ModelsInScope(start, upper, k, is_quiet)
    criterion, rank = models.criterion(formula)
    if not math.isfinite(criterion):
        raise DataError("step needs a finite AIC, which a perfect fit and a quasi family lack.")
    while True:
        count_pass()  # A step that needs no rows is still progress.
        drops = _droppable(formula, lower) if direction != "forward" else []
        adds = _addable(formula, upper) if direction != "backward" else []
        moves = [_Move(*models.criterion(formula, without=term), "-", term) for term in drops]
        moves += [_Move(*models.criterion(_with(formula, upper, term)), "+", term) for term in adds]
        if trace:
            current = _Move(criterion, rank, sign="", term=())
            print(_traced(formula, current, moves, is_start=formula is start._design.formula))
        # As in R, a term that adds no column goes first, and is never brought in.
        idle = [move for move in moves if move.rank == rank and move.sign == "-"]
        better = [move for move in moves if move.rank != rank and move.criterion < criterion - 1e-7]
        if not (idle or better):
            break
        move = idle[-1] if idle else min(better, key=lambda move: move.criterion)
        formula = update(formula, f"~ . {move.sign} {upper.written(move.term)}")
        last, (criterion, rank) = criterion, models.criterion(formula)
        if criterion >= last + 1e-7:  # The model's coding changed with its terms, for the worse.
            break
    history = history.then({"scope": scope, "direction": direction, "k": k}, upper)
    return models.fit(formula._replace(history=history), is_quiet)


def _traced(formula: Formula, current: _Move, moves: list[_Move], is_start: bool) -> str:
    ranked = sorted([current, *moves], key=lambda move: move.criterion)
    names = [f"{move.sign} {label(move.term)}" if move.sign else "<none>" for move in ranked]
    rows = [(abs(m.rank - current.rank) if m.sign else math.nan, m.criterion) for m in ranked]
    heading = [f"{'Start' if is_start else 'Step'}:  AIC={current.criterion:.2f}", formula.text, ""]
    return repr(ResultTable.of(pd.DataFrame(rows, names, ["Df", "AIC"]), heading, [""]))


class _ModelsInScope(Generic[AnyFit]):
    """Each model comes from the fit of the largest one if that can give it, and else is fitted."""

    def __init__(self, start: AnyFit, upper: Formula, k: float | str, is_quiet: bool) -> None:
        self.largest, data = start, start._data
        if len(upper.terms) > len(start._design.formula.terms):
            rows = data.with_rows_checked("step() with a wider scope").training_rows()
            self.largest = fit_quietly(start._estimator, upper, rows, data.options, not is_quiet)
            if self.largest.nobs < start.nobs and not is_quiet:
                warn(f"step uses the {self.largest.nobs:,} rows that are complete for its scope.")
        self.data = self.largest._data
        if self.data.rows is not None and self.data.counts.dropped:
            rows = self.data.with_rows_checked("step()").training_rows()
            self.data = replace(self.data, rows=rows.where(self.data.design.variables.complete))
        costs = {"aic": 2, "bic": math.log(self.largest.nobs)}
        self.k = costs[k.lower()] if isinstance(k, str) else k

    def criterion(self, formula: Formula, without: Term | None = None) -> tuple[float, int]:
        """As in R, a term is dropped by taking its columns away, without recoding the others."""
        columns = self._columns(formula, without)
        if columns is not None and (found := self.largest._criterion_of(columns, self.k)):
            return found
        smaller = formula._replace(terms=[term for term in formula.terms if term != without])
        return self.fit(smaller, is_quiet=True)._criterion(self.k)

    def fit(self, formula: Formula, is_quiet: bool) -> AnyFit:
        columns, data = self._columns(formula), self.data
        if columns is not None and (
            reduced := self.largest._reduced_to(data.only(formula), columns)
        ):
            return reduced
        rows = data.with_rows_checked("step()").training_rows()
        options = data.options.for_formula(formula)
        if is_quiet:
            return fit_quietly(self.largest._estimator, formula, rows, options)
        fit = fit_checked(self.largest._estimator, formula, rows, options)
        # The summary still reports the rows that were dropped before the search began.
        counts = fit._data.counts._replace(dropped=data.counts.dropped)
        return fit._with_data(replace(fit._data, counts=counts))

    def _columns(self, formula: Formula, without: Term | None = None) -> list[int] | None:
        """Where a model's columns are in the largest one, if that codes its factors alike."""
        layout = self.data.design.layout
        coded = code_terms(formula, layout.shapes)
        if without is not None:
            # The position is counted from the end, since an intercept may come first.
            del coded[formula.terms.index(without) - len(formula.terms)]
        is_held = all(frozenset(term) in layout.by_variables for term in coded)
        return layout.columns_of(coded) if is_held else None


def _scope_as_text(fit: Fit, scope: Any) -> dict[str, str]:
    if isinstance(scope, tuple | list) and len(scope) == 2:
        scope = dict(zip(["lower", "upper"], scope))
    formula, rows, texts = fit._design.formula, fit._data.rows, {}
    for key, end in (scope if isinstance(scope, Mapping) else {"upper": scope}).items():
        check_choice("a key of scope", key, ("lower", "upper"))
        if end is not None:
            is_fit = isinstance(end, Fit)
            text = end._design.formula.written_predictors() if is_fit else formula_text(end)
            text = f"~ {text}" if is_fit else text
            texts[key] = f"~ {text.partition('~')[2] or text}"
            if parse_formula(texts[key]).after_bars:
                raise FormulaError(
                    "a scope has no bar. step() keeps the fit's own absorbed effects."
                )
            # In a model without terms, a dot can only mean the data's columns.
            if not formula.terms and rows is not None:
                absorbed = set().union(*map(columns_in, formula.variables.values()))
                columns = [name for name in rows.names_for_dot if name not in absorbed]
                whole = expand(formula.response_label + texts[key], columns)
                texts[key] = f"~ {whole.written_predictors()}"
    return texts


def _read_scope(
    start: Formula, scope: dict[str, str], direction: str
) -> tuple[list[Term], Formula]:
    """The terms that must stay, and the start together with the terms that may come in."""
    lower = update(start, scope["lower"]).terms if "lower" in scope else []
    for term in lower:
        if set(term) not in map(set, start.terms):
            raise FormulaError(f"the lower scope has {label(term)}, which the fit does not.")
    if "upper" not in scope or direction == "backward":
        return lower, start
    wider = update(start, scope["upper"])
    return lower, update(start, f"~ . + {' + '.join(map(wider.written, wider.terms)) or '.'}")


def _droppable(formula: Formula, lower: list[Term]) -> list[Term]:
    held = [set(term) for term in formula.terms]
    crossed, fixed = [term for term in held if len(term) > 1], list(map(set, lower))
    return [
        term
        for term, own in zip(formula.terms, held)
        if own not in fixed and not any(own < other for other in crossed)
    ]


def _addable(formula: Formula, upper: Formula) -> list[Term]:
    held = set(map(frozenset, formula.terms))
    absent = {frozenset(term): term for term in upper.terms if frozenset(term) not in held}
    return [term for own, term in absent.items() if not any(other < own for other in absent)]


def _with(formula: Formula, upper: Formula, term: Term) -> Formula:
    """Enough of the larger model to score it, without writing and reading its formula."""
    variables = formula.variables | {name: upper.variables[name] for name in term}
    return formula._replace(terms=sorted([*formula.terms, term], key=len), variables=variables)
