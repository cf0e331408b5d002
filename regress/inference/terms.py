"""What each term adds to a model, found by comparing it with smaller ones.

A subclass lays these results out as R does, for an analysis of variance or of deviance.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.design.design import Design
from regress.design.layout import CodedTerm, term_label
from regress.errors import DataError, first_few
from regress.inference.estimates import Estimates
from regress.inference.wald import Wald, table_of_tests, wald_of_columns, wald_of_zero
from regress.linalg.least_squares import Solution
from regress.linalg.triangle import householder


class TermLosses(NamedTuple):
    """For each of some terms, the deviance and the degrees of freedom that are lost without it."""

    names: list[str]
    deviance: Array
    df: Array

    @staticmethod
    def of(by_term: dict[CodedTerm, tuple[float, int]]) -> "TermLosses":
        deviance, df = np.reshape(list(by_term.values()), (-1, 2)).T
        return TermLosses(list(map(term_label, by_term)), deviance, df)


@dataclass(frozen=True)
class TermTests(ABC):
    design: Design
    solution: Solution
    deviance: float
    dispersion: float
    # From lists of columns, the deviance and the rank of the model that has only those.
    submodels: Callable[[list[list[int]]], list[tuple[float, int]]]
    # A figure that is the same for all models of one response on the same rows.
    fingerprint: float
    title: ClassVar[str]

    @abstractmethod
    def sequential(self) -> pd.DataFrame:
        """The table in which each term is added to those before it."""

    @abstractmethod
    def marginal(self, losses: TermLosses, type: int) -> pd.DataFrame:
        """The table of type 2 or type 3 tests."""

    @abstractmethod
    def drop1(self, k: float) -> pd.DataFrame:
        """The table of the model itself and of each model with one term fewer."""

    @abstractmethod
    def nested(self, residual_df: Array, deviances: Array) -> pd.DataFrame:
        """The table that compares a sequence of models, of which this is the largest."""

    @property
    def terms(self) -> list[CodedTerm]:
        return [term for term in self.design.layout.spans if term]

    def losses_when_dropped(self) -> TermLosses:
        """For each term that no other contains, after a first entry of NaN for the whole model."""
        loose = [term for term in self.terms if not self._containing(term)]
        found = self.submodels([self._columns_without([term]) for term in loose])
        deviances, ranks = np.array([(np.nan, np.nan), *found]).T
        names = ["<none>", *map(term_label, loose)]
        return TermLosses(names, deviances - self.deviance, self.solution.rank - ranks)

    @property
    def misfit(self) -> float:
        """What nested fits are compared by."""
        return self.deviance

    def type_2_losses(self) -> TermLosses:
        """Each term is dropped from the model that lacks the terms which contain it."""
        pairs = {
            term: [
                tuple(self._columns_without(self._containing(term) + own)) for own in ([term], [])
            ]
            for term in self.terms
        }
        distinct = list(dict.fromkeys(model for pair in pairs.values() for model in pair))
        found = dict(zip(distinct, self.submodels(list(map(list, distinct)))))
        losses = {}
        for term, (smaller, larger) in pairs.items():
            deviance, rank = np.subtract(found[smaller], found[larger])
            losses[term] = max(deviance, 0), -rank
        return TermLosses.of(losses)

    def type_3_losses(self) -> TermLosses:
        solution, losses = self.solution, {}
        for term, hypothesis in self._type_3_hypotheses().items():
            spread, value = hypothesis @ solution.inverse, hypothesis @ solution.coefficients
            losses[term] = solution.lost_under(spread, value), len(hypothesis)
        return TermLosses.of(losses)

    def wald_tests(self, estimates: Estimates, type: int | None) -> pd.DataFrame:
        """The hypotheses of each type of table, or of `drop1`, under any covariance."""
        if type == 3:
            hypotheses = self._type_3_hypotheses()
            tests = {term: wald_of_zero(estimates, each) for term, each in hypotheses.items()}
        elif type == 1:
            tests = {term: self._wald_after_earlier(estimates, term) for term in self.terms}
        else:
            terms = [term for term in self.terms if type == 2 or not self._relatives(term)]
            tests = {term: self._wald_beside_relatives(estimates, term) for term in terms}
        return table_of_tests(estimates, {term_label(term): test for term, test in tests.items()})

    def _wald_after_earlier(self, estimates: Estimates, term: CodedTerm) -> Wald:
        """The term's rows of the triangle give what it adds to the terms before it."""
        kept = self.solution.kept
        effects = np.zeros((len(kept), len(estimates.coef)))
        effects[:, kept] = self.solution.root
        own = effects[np.isin(kept, self.design.layout.spans[term])]
        return wald_of_zero(estimates._replace(relations=None), own)

    def _wald_beside_relatives(self, estimates: Estimates, term: CodedTerm) -> Wald:
        """As in R's car, this is what the term adds to the test of the terms that contain it."""
        relatives = self._relatives(term)
        both = wald_of_columns(estimates, [*self.design.layout.spans[term], *relatives])
        rest = wald_of_columns(estimates, relatives) if relatives else Wald(0, 0)
        beyond = both.chi_squared - (rest.chi_squared if rest.df else 0)
        return Wald(float(np.maximum(beyond, 0)), both.df - rest.df)

    def _relatives(self, term: CodedTerm) -> list[int]:
        """The columns of the terms that contain this one."""
        return self.design.layout.columns_of(self._containing(term))

    def _type_3_hypotheses(self) -> dict[CodedTerm, Array]:
        """Each term's effect, averaged evenly over the factors that it lacks, is set to zero."""
        self._refuse_aliased("a type 3 test")
        layout, hypotheses = self.design.layout, {}
        for term, span in layout.spans.items():
            blocks = {other: _averaged(self.design, term, other) for other in layout.spans}
            filled = {other: block for other, block in blocks.items() if block is not None}
            hypothesis = np.zeros((len(filled[term]), layout.width))
            for other, block in filled.items():
                hypothesis[:, layout.spans[other]] = block
            if len(hypothesis) > len(span):  # The term has fewer contrasts than its levels allow.
                hypothesis = np.linalg.pinv(hypothesis[:, span]) @ hypothesis
            hypotheses[term] = hypothesis
        return hypotheses

    def variance_inflation(self) -> pd.DataFrame:
        self._refuse_aliased("vif")
        if len(self.terms) < 2:
            raise DataError("vif needs a model with at least two terms.")
        # Below the intercept's row, the triangle is that of the centred columns.
        centred = self.solution.root[int(self.design.has_intercept) :]
        spans = [self.design.layout.spans[term] for term in self.terms]
        halves = [
            _log_volume(centred.T[at]) + _log_volume(self.solution.inverse[at]) for at in spans
        ]
        factors, df = np.exp(2 * np.array(halves)), np.array(list(map(len, spans)))
        columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
        return pd.DataFrame(columns, index=list(map(term_label, self.terms)))

    def f_tests(self, losses: Array, df: Array) -> tuple[Array, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.where(abs(df) > 0, losses / df / np.float64(self.dispersion), np.nan)
        values[values < 0] = np.nan
        return values, scipy.special.fdtrc(abs(df), self.solution.df_residual, values)

    def _containing(self, term: CodedTerm) -> list[CodedTerm]:
        labels = dict(term).keys()
        return [
            other for other in self.terms if len(other) > len(term) and labels < dict(other).keys()
        ]

    def _columns_without(self, terms: Sequence[CodedTerm]) -> list[int]:
        layout = self.design.layout
        return layout.columns_of([term for term in layout.spans if term not in terms])

    def _refuse_aliased(self, purpose: str) -> None:
        if aliased := np.delete(self.design.layout.names, self.solution.kept).tolist():
            raise DataError(
                f"{purpose} is undefined with aliased coefficients ({first_few(aliased)}). "
                "Drop a term."
            )


def _log_volume(columns: Array) -> float:
    return float(np.log(abs(householder(columns).diagonal())).sum())


def _averaged(design: Design, term: CodedTerm, other: CodedTerm) -> Array | None:
    """What the columns of `other` add to the effect of `term`, if anything."""
    layout, mine, theirs = design.layout, dict(term), dict(other)
    if any(label not in layout.levels for label in mine.keys() ^ theirs.keys()):
        return None
    if any(not full and label not in theirs for label, full in term):
        return None  # Differences between levels cancel whatever does not depend on them.
    pieces: list[Array] = [np.ones((1, 1))]
    for label in [name for name in design.formula.variables if name in mine or name in theirs]:
        if label not in layout.levels:
            pieces.append(np.eye(len(layout.suffixes((label, False)))))
            continue
        levels = layout.levels[label]
        coding = np.ones((len(levels.names), 1))
        if label in theirs:
            every = np.arange(len(levels.names))
            coding = levels.dense(layout.codings[label, theirs[label]], every, False).T * 1.0
        if label not in mine:
            coding = coding.mean(axis=0, keepdims=True)
        pieces.append(coding if mine.get(label, True) else coding[1:] - coding[0])
    return reduce(lambda fast, slow: np.kron(slow, fast), pieces)
