"""`step`: add and drop one term at a time while an information criterion falls."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from regress.design.census import Scrutiny
from regress.design.design import Design
from regress.design.layout import code_terms
from regress.errors import DataError, FormulaError, check_choice, checks_keywords, warn
from regress.formula.parser import formula_text
from regress.formula.terms import Term, Terms, expand, label, update
from regress.models.anova import classical, information
from regress.models.fit import Fit
from regress.models.inference import ClassicalFit
from regress.models.linear import LeastSquares, LinearFit
from regress.solve.least_squares import solve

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
    lower, upper = _read_scope(start, scope, direction)
    search = _Search(start, upper, k)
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
    chosen: Any = search.fit(terms)
    return chosen  # type: ignore[no-any-return]


class _Search:
    """Scores models from the triangle of the largest one wherever that has their columns."""

    def __init__(self, start: ClassicalFit, upper: Terms, k: float | str) -> None:
        self.largest = start
        if len(upper.terms) > len(start.design.terms.terms):
            spec = start.spec.with_terms(upper)
            self.largest = start.refit(
                spec, start.training("step() with a wider scope"), upper, Scrutiny.LENIENT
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

    def score(self, terms: Terms, without: Term | None = None) -> tuple[float, int]:
        """As in R, a term is dropped by taking its columns away, without recoding the others."""
        if (columns := self._columns(terms, without)) is not None:
            ((rss, rank),) = self.largest.deviances([columns])
        elif isinstance(fit := self.fit(_less(terms, without), Scrutiny.NONE), LinearFit):
            rss, rank = fit.deviance, fit.rank
        else:
            return fit.aic + (self.k - 2) * fit.rank, fit.rank
        return float(information(self.largest.nobs, rss, rank, self.k)), rank

    def fit(self, terms: Terms, scrutiny: Scrutiny = Scrutiny.FULL) -> ClassicalFit:
        largest, columns = self.largest, self._columns(terms)
        spec = largest.spec.with_terms(terms)
        if columns is None or not isinstance(spec.method, LeastSquares):
            largest.training("step()")
            assert self.rows is not None
            return replace(largest.refit(spec, self.rows, terms, scrutiny), dropped=largest.dropped)
        design = Design.of(terms, largest.design.variables, largest.design.layout.shapes)
        solution = solve(largest.solution.triangle.select(columns), spec.method.tol)
        return LinearFit(spec, design, self.rows, largest.dropped, solution, largest.weights)

    def _columns(self, terms: Terms, without: Term | None = None) -> list[int] | None:
        layout = self.largest.design.layout
        if not isinstance(self.largest, LinearFit):
            return None
        coded = code_terms(terms, layout.shapes)
        if without is not None:
            del coded[terms.intercept + terms.terms.index(without)]
        is_held = all(frozenset(term) in layout.by_variables for term in coded)
        return layout.columns_of(coded) if is_held else None


def _read_scope(fit: ClassicalFit, scope: Any, direction: str) -> tuple[list[Term], Terms]:
    """The terms that must stay, and the fit's terms together with those that may come in."""
    terms = fit.design.terms
    if isinstance(scope, tuple | list) and len(scope) == 2:
        scope = dict(zip(["lower", "upper"], scope))
    ends = scope if isinstance(scope, Mapping) else {"upper": scope}
    for key in ends:
        check_choice("a key of scope", key, ("lower", "upper"))

    def read(end: Any) -> Terms:
        text = end.design.terms.written_out() if isinstance(end, Fit) else formula_text(end)
        text = text if "~" in text else f"~ {text}"
        # In a model without terms, a dot can only mean the data's columns.
        if not terms.terms and fit.rows is not None:
            return expand(f"{terms.sides()[0]} ~ {text.partition('~')[2]}", fit.rows.names)
        return update(terms, text)

    lower = read(ends["lower"]).terms if ends.get("lower") is not None else []
    for term in lower:
        if set(term) not in map(set, terms.terms):
            raise FormulaError(f"the lower scope has {label(term)}, which the fit does not.")
    if ends.get("upper") is None or direction == "backward":
        return lower, terms
    wider = read(ends["upper"])
    added = " + ".join(map(wider.written, wider.terms)) or "."
    return lower, update(terms, f"~ . + {added}")


def _droppable(terms: Terms, lower: list[Term]) -> list[Term]:
    held = [set(term) for term in terms.terms]
    crossed, fixed = [term for term in held if len(term) > 1], list(map(set, lower))
    return [
        term
        for term, own in zip(terms.terms, held)
        if own not in fixed and not any(own < other for other in crossed)
    ]


def _addable(terms: Terms, upper: Terms) -> list[Term]:
    held = set(map(frozenset, terms.terms))
    absent = {frozenset(term): term for term in upper.terms if frozenset(term) not in held}
    return [term for own, term in absent.items() if not any(other < own for other in absent)]


def _with(terms: Terms, upper: Terms, term: Term) -> Terms:
    """Enough of the larger model to score it, without writing and reading its formula."""
    variables = terms.variables | {name: upper.variables[name] for name in term}
    return terms._replace(terms=sorted([*terms.terms, term], key=len), variables=variables)


def _less(terms: Terms, term: Term | None) -> Terms:
    return terms._replace(terms=[other for other in terms.terms if other != term])
