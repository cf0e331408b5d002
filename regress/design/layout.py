"""Which columns each term has, what they are called, and their values on a frame."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.coding import Levels, Shape
from regress.design.matrix import CodedColumns, Matrix
from regress.errors import FormulaError
from regress.formula import indicators
from regress.formula.terms import Formula
from regress.limits import MAX_COLUMNS
from regress.transforms.values import Basis
from regress.transforms.variables import ModelFrame

# Each variable of a term, and whether a factor gets a column for every level. () is the intercept.
CodedTerm = tuple[tuple[str, bool], ...]
# Above this many columns, sums by factor code are quicker than products of dummy columns.
_MOST_DENSE_COLUMNS = 12


def code_terms(formula: Formula, shapes: dict[str, Shape]) -> list[CodedTerm]:
    """R's rule: a factor takes contrasts if the rest of its term lies within an earlier term."""
    coded: list[CodedTerm] = [()] if formula.intercept and not formula.effects else []
    earlier: set[frozenset[str]] = {frozenset()}
    lacks_constant = not formula.intercept
    for term in formula.terms:
        flags, whole = [], frozenset(term)
        for label in term:
            full = False
            if isinstance(shapes[label], Levels):
                rest = whole - {label}
                is_spanned = rest in earlier or any(rest < other for other in earlier)
                if (fixed := indicators.has_every_level(label)) is not None:
                    full = fixed
                else:  # Without an intercept, the first factor takes its place.
                    full, lacks_constant = lacks_constant or not is_spanned, False
            flags.append((label, full))
        coded.append(tuple(flags))
        earlier.add(whole)
    return coded


def term_label(term: CodedTerm) -> str:
    return ":".join(indicators.shown(label for label, _ in term)) or "(Intercept)"


class Layout:
    """Where each term's columns are in the model matrix, and how to compute them."""

    def __init__(self, terms: Sequence[CodedTerm], shapes: dict[str, Shape]) -> None:
        self.shapes = shapes
        self.levels = {label: shape for label, shape in shapes.items() if isinstance(shape, Levels)}
        self.spans: dict[CodedTerm, range] = {}
        self.width = 0
        for term in terms:
            self.spans[term] = range(self.width, self.width + math.prod(self.sizes(term)))
            self.width = self.spans[term].stop
        if self.width > MAX_COLUMNS:
            raise FormulaError(
                f"this model has {self.width:,} columns; the limit is {MAX_COLUMNS:,}. "
                "Cross fewer variables, or merge rare levels."
            )
        used = {use for term in terms for use in term if use[0] in self.levels}
        self.codings = {use: self.levels[use[0]].coding(use[1]) for use in used}
        self.coded_by = {term: self._factors_kept_as_codes(term) for term in terms}
        dense = [at for term in terms if not self.coded_by[term] for at in self.spans[term]]
        self.dense_at = np.array(dense, dtype=np.intp)
        coded = sum(
            len(self.spans[term]) // math.prod(self.sizes(factors))
            for term, factors in self.coded_by.items()
            if factors
        )
        # What sets the size of a block. Sums by factor code need long blocks to repay their tables.
        self.work_width = (len(dense) + coded) // 2 if coded else len(dense) + 2

    def _factors_kept_as_codes(self, term: CodedTerm) -> CodedTerm:
        """The factors of a term that stay codes; its other variables are spelt out as columns.

        Sums by code take a cell for each combination of levels, so a factor is left out if it would
        make the cells far outnumber the columns, as crossing several small factors does.
        """
        if len(self.spans[term]) <= _MOST_DENSE_COLUMNS:
            return ()
        chosen, cells, columns = [], 1, 1
        for size, use in sorted(zip(self.sizes(term), term), reverse=True):
            if use in self.codings:
                codes = len(self.levels[use[0]].names) + 1
                if cells * codes <= 2 * columns * size:
                    chosen.append(use)
                    cells, columns = cells * codes, columns * size
        return tuple(use for use in term if use in chosen) if columns > _MOST_DENSE_COLUMNS else ()

    def suffixes(self, use: tuple[str, bool]) -> Sequence[str]:
        shape = self.shapes[use[0]]
        return self.codings[use].suffixes if isinstance(shape, Levels) else shape

    def sizes(self, term: CodedTerm) -> list[int]:
        return [
            shape.width(full) if isinstance(shape := self.shapes[label], Levels) else len(shape)
            for label, full in term
        ]

    @cached_property
    def names(self) -> list[str]:
        names = []
        for term in self.spans:
            joined = [""] if term else ["(Intercept)"]
            for at, use in enumerate(term):  # The first variable's columns change fastest.
                prefix = indicators.name_prefix(use[0], is_factor=use in self.codings)
                joint = f":{prefix}" if at else prefix
                joined = [left + joint + suffix for suffix in self.suffixes(use) for left in joined]
            names += joined
        return names

    def columns_of(self, terms: Sequence[CodedTerm]) -> list[int]:
        """Where these terms' columns are, even if a term lists its variables in another order."""
        columns: list[int] = []
        for term in terms:
            if term in self.spans:
                columns += self.spans[term]
                continue
            mine = self.by_variables[frozenset(term)][::-1]
            places = np.reshape(self.spans[mine[::-1]], self.sizes(mine))
            columns += places.transpose([mine.index(use) for use in term[::-1]]).ravel().tolist()
        return columns

    @cached_property
    def by_variables(self) -> dict[frozenset[tuple[str, bool]], CodedTerm]:
        return {frozenset(term): term for term in self.spans}

    def codes(self, frame: ModelFrame) -> dict[str, Array]:
        values: dict[str, Any] = frame.values
        return {label: levels.codes(values[label]) for label, levels in self.levels.items()}

    def matrix(self, frame: ModelFrame, codes: dict[str, Array] | None = None) -> Matrix:
        """The model matrix. An unseen level gets the average of the known levels' rows."""
        codes = self.codes(frame) if codes is None else codes
        made: dict[Any, Array] = {}  # Terms share their variables' columns.

        def columns(use: tuple[str, bool]) -> Array:
            value: Any = frame.values[use[0]]
            if use not in self.codings:
                return value.columns if isinstance(value, Basis) else np.asarray(value)
            if use not in made:
                levels, given = self.levels[use[0]], codes[use[0]]
                any_unseen = levels.may_be_unseen(value)
                made[use] = levels.dense(self.codings[use], given, any_unseen)
            return made[use]

        dense, coded = [], []
        for term, factors in self.coded_by.items():
            if not factors:
                dense.append(
                    reduce(_cross, map(columns, term)) if term else np.ones(frame.size, bool)
                )
                continue
            labels = tuple([label for label, _ in factors])
            if labels not in made:
                made[labels] = self._cells(labels, codes)
            numeric = [columns(use) for use in term if use not in factors]
            values = (
                np.atleast_2d(np.ascontiguousarray(reduce(_cross, numeric), float))
                if numeric
                else [None]
            )
            coding, places = self._codings_by_cell[term]
            coded += [CodedColumns(made[labels], v, coding, at) for v, at in zip(values, places)]
        return Matrix(frame.size, self.width, dense, self.dense_at, coded)

    def _cells(self, labels: tuple[str, ...], codes: dict[str, Array]) -> Array:
        cells = codes[labels[-1]].astype(np.intp)
        for label in labels[-2::-1]:
            cells = cells * (len(self.levels[label].names) + 1) + codes[label]
        return cells

    @cached_property
    def _codings_by_cell(self) -> dict[CodedTerm, tuple[Any, Array]]:
        """For each coded term, its coding by cell and its columns for each numeric part."""
        from scipy import sparse

        codings = {}
        for term in filter(self.coded_by.get, self.spans):
            uses, factors = term[::-1], self.coded_by[term]
            tables = [self.levels[u[0]].sparse(self.codings[u]) for u in factors[::-1]]
            coding = reduce(lambda slow, fast: sparse.kron(slow, fast, format="csr"), tables)
            numeric_first = sorted(range(len(uses)), key=lambda axis: uses[axis] in factors)
            places = np.reshape(self.spans[term], self.sizes(uses)).transpose(numeric_first)
            codings[term] = sparse.csr_array(coding), places.reshape(-1, coding.shape[1])
        return codings


def _cross(fast: Array, slow: Array) -> Array:
    fast = fast.astype(np.float64) if fast.dtype == np.float32 else fast
    if fast.ndim == 1 or slow.ndim == 1:
        return np.asarray(fast * slow)
    return np.asarray(slow[:, None] * fast).reshape(len(fast) * len(slow), fast.shape[1])
