"""`step`: add and drop one term at a time while an information criterion falls."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from regress.data.block import Rows
from regress.design.census import Scrutiny
from regress.design.design import Design
from regress.design.layout import code_terms
from regress.errors import DataError, FormulaError, check_choice, checks_keywords, warn
from regress.formula.parser import formula_text
from regress.formula.terms import Formula, Term, expand, label, update
from regress.linalg.least_squares import solve
from regress.models.anova import classical, information
from regress.models.fit import Fit
from regress.models.inference import ClassicalFit
from regress.models.linear import LeastSquares, LinearFit
from regress.models.spec import History, Spec

AnyFit = TypeVar("AnyFit", bound=Fit)


@checks_keywords
def step(fit: AnyFit, scope: Any = None, direction: str = "both", k: float | str = 2) -> AnyFit:
    """Choose terms stepwise by AIC, as R's `step` does, and give the chosen fit.

    `scope` is the largest model, such as "~ .^2", or a dict with "lower" and "upper". `k` is the
    cost of a coefficient: 2 for AIC, or "bic". A term stays while another contains it. Every model
    uses the rows that are complete for the whole scope.

    >>> step(lm("price ~ livingArea + rooms + sewer", houses), k="bic").formula
    'price ~ livingArea'
    """
    check_choice("direction", direction, ("both", "backward", "forward"))
    start = classical(fit, "step")
    move = {"scope": _scope_as_text(start, scope), "direction": direction, "k": k}
    chosen: Any = _step(start, move, Scrutiny.FULL)
    return chosen  # type: ignore[no-any-return]


def fit_afresh(spec: Spec, terms: Formula, rows: Rows, scrutiny: Scrutiny) -> Fit:
    """Fit a model to these rows alone; if `step` chose its terms, they are chosen again."""
    history, spec = spec.history, replace(spec, history=None)
    if history is None:
        return spec.method.fit(spec, terms, rows, scrutiny)
    terms = expand(history.start, [])
    fit = spec.method.fit(spec.with_terms(terms), terms, rows, scrutiny)
    for move in history.moves:
        if "formula" in move:
            terms = update(fit.design.terms, move["formula"])
            fit = fit.refit(spec.with_terms(terms), rows, terms, scrutiny)
        else:
            fit = _step(classical(fit, "step"), move, scrutiny)
    return replace(fit, spec=replace(fit.spec, history=history))


def _step(start: ClassicalFit, move: dict[str, Any], scrutiny: Scrutiny) -> ClassicalFit:
    direction = move["direction"]
    lower, upper = _read_scope(start, move["scope"], direction)
    search = _Search(start, upper, move["k"], scrutiny)
    terms = start.design.terms
    score, rank = search.score(terms)
    if not math.isfinite(score):
        raise DataError("step needs a finite AIC, which a perfect fit and a quasi family lack.")
    while True:
        drops = _droppable(terms, lower) if direction != "forward" else []
        adds = _addable(terms, upper) if direction != "backward" else []
        scored = [(*search.score(terms, without=term), ("-", term)) for term in drops]
        scored += [(*search.score(_with(terms, upper, term)), ("+", term)) for term in adds]
        # As in R, a term that adds no column goes first, and is never brought in.
        idle = [option for option in scored if option[1] == rank and option[2][0] == "-"]
        better = [option for option in scored if option[1] != rank and option[0] < score - 1e-7]
        if not (idle or better):
            break
        _, _, (sign, term) = idle[-1] if idle else min(better, key=lambda option: option[0])
        terms = update(terms, f"~ . {sign} {upper.written(term)}")
        last, (score, rank) = score, search.score(terms)
        if score >= last + 1e-7:  # The model's coding changed with its terms, and for the worse.
            break
    chosen = search.fit(terms, scrutiny)
    history = start.spec.history or History(start.design.terms.written_out(), [], [])
    return replace(chosen, spec=replace(chosen.spec, history=history.then(move, upper)))


class _Search:
    """Scores models from the triangle of the largest one wherever that has their columns."""

    def __init__(
        self, start: ClassicalFit, upper: Formula, k: float | str, scrutiny: Scrutiny
    ) -> None:
        self.largest = start
        if len(upper.terms) > len(start.design.terms.terms):
            spec = start.spec.with_terms(upper)
            self.largest = start.refit(
                spec,
                start.training("step() with a wider scope"),
                upper,
                Scrutiny.LENIENT if scrutiny is Scrutiny.FULL else scrutiny,
            )
            if self.largest.nobs < start.nobs:
                warn(f"step uses the {self.largest.nobs:,} rows that are complete for its scope.")
        self.rows = self.largest.rows
        if self.rows is not None and self.largest.dropped:
            self.rows = self.rows.where(self.largest.design.variables.complete)
        if isinstance(k, str):
            check_choice("k, if it is not a number,", k.lower(), ("aic", "bic"))
            k = 2 if k.lower() == "aic" else math.log(self.largest.nobs)
        self.k = k

    def score(self, terms: Formula, without: Term | None = None) -> tuple[float, int]:
        """As in R, a term is dropped by taking its columns away, without recoding the others."""
        if (columns := self._columns(terms, without)) is not None:
            ((rss, rank),) = self.largest.deviances([columns])
        elif isinstance(fit := self.fit(_less(terms, without), Scrutiny.NONE), LinearFit):
            rss, rank = fit.deviance, fit.rank
        else:
            return fit.aic + (self.k - 2) * fit.rank, fit.rank
        return float(information(self.largest.nobs, rss, rank, self.k)), rank

    def fit(self, terms: Formula, scrutiny: Scrutiny = Scrutiny.FULL) -> ClassicalFit:
        largest, columns = self.largest, self._columns(terms)
        spec = largest.spec.with_terms(terms)
        if columns is None or not isinstance(spec.method, LeastSquares):
            largest.training("step()")
            assert self.rows is not None
            return replace(largest.refit(spec, self.rows, terms, scrutiny), dropped=largest.dropped)
        design = Design.of(terms, largest.design.variables, largest.design.layout.shapes)
        solution = solve(largest.solution.triangle.select(columns), spec.method.tol)
        return LinearFit(spec, design, self.rows, largest.dropped, solution, largest.weights)

    def _columns(self, terms: Formula, without: Term | None = None) -> list[int] | None:
        layout = self.largest.design.layout
        if not isinstance(self.largest, LinearFit):
            return None
        coded = code_terms(terms, layout.shapes)
        if without is not None:
            del coded[terms.intercept + terms.terms.index(without)]
        is_held = all(frozenset(term) in layout.by_variables for term in coded)
        return layout.columns_of(coded) if is_held else None


def _scope_as_text(fit: ClassicalFit, scope: Any) -> dict[str, str]:
    if isinstance(scope, tuple | list) and len(scope) == 2:
        scope = dict(zip(["lower", "upper"], scope))
    texts = {}
    for key, end in (scope if isinstance(scope, Mapping) else {"upper": scope}).items():
        check_choice("a key of scope", key, ("lower", "upper"))
        if end is not None:
            text = end.design.terms.written_out() if isinstance(end, Fit) else formula_text(end)
            texts[key] = f"~ {text.partition('~')[2] or text}"
            # In a model without terms, a dot can only mean the data's columns.
            if not fit.design.terms.terms and fit.rows is not None:
                whole = expand(fit.design.response_label + texts[key], fit.rows.names_for_dot)
                texts[key] = f"~ {whole.sides()[1]}"
    return texts


def _read_scope(
    fit: ClassicalFit, ends: dict[str, str], direction: str
) -> tuple[list[Term], Formula]:
    """The terms that must stay, and the fit's terms together with those that may come in."""
    terms = fit.design.terms
    lower = update(terms, ends["lower"]).terms if "lower" in ends else []
    for term in lower:
        if set(term) not in map(set, terms.terms):
            raise FormulaError(f"the lower scope has {label(term)}, which the fit does not.")
    if "upper" not in ends or direction == "backward":
        return lower, terms
    wider = update(terms, ends["upper"])
    added = " + ".join(map(wider.written, wider.terms)) or "."
    return lower, update(terms, f"~ . + {added}")


def _droppable(terms: Formula, lower: list[Term]) -> list[Term]:
    held = [set(term) for term in terms.terms]
    crossed, fixed = [term for term in held if len(term) > 1], list(map(set, lower))
    return [
        term
        for term, own in zip(terms.terms, held)
        if own not in fixed and not any(own < other for other in crossed)
    ]


def _addable(terms: Formula, upper: Formula) -> list[Term]:
    held = set(map(frozenset, terms.terms))
    absent = {frozenset(term): term for term in upper.terms if frozenset(term) not in held}
    return [term for own, term in absent.items() if not any(other < own for other in absent)]


def _with(terms: Formula, upper: Formula, term: Term) -> Formula:
    """Enough of the larger model to score it, without writing and reading its formula."""
    variables = terms.variables | {name: upper.variables[name] for name in term}
    return terms._replace(terms=sorted([*terms.terms, term], key=len), variables=variables)


def _less(terms: Formula, term: Term | None) -> Formula:
    return terms._replace(terms=[other for other in terms.terms if other != term])
