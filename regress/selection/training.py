"""Fitting the models of a comparison: to all the training rows, and with some held out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from regress.data.block import PART, Rows
from regress.data.levels import LevelCounts
from regress.data.parts import NO_FOLDS, Folds
from regress.data.passes import ask, through
from regress.data.progress import Progress, counting_passes
from regress.data.sources import name_in_blocks
from regress.design.classes import Classes, count_classes
from regress.design.model_data import ModelData
from regress.design.prepare import prepare
from regress.errors import DataError
from regress.limits import check_refits
from regress.models.estimator import Batch
from regress.models.fit import Fit
from regress.models.prediction import Predictor
from regress.selection.candidates import Candidate, batches_of
from regress.selection.splitters import Splits
from regress.selection.stepwise import search_again


class Training:
    """Every model fitted to the rows. The members of its predictors are the models' indexes.

    A model that fails is noted in `failures`, and is not fitted again.
    """

    def __init__(
        self,
        candidates: list[Candidate],
        rows: Rows,
        failures: Mapping[int, Exception],
        folds: Folds | Splits = NO_FOLDS,
        groups: Any = None,
    ) -> None:
        self.candidates, self.rows, self.folds = candidates, rows, folds
        self.groups = None if groups is None else name_in_blocks("groups", groups)
        self.failures: dict[int, Exception] = {}
        self.note_failures(failures)
        self.batches: list[tuple[list[int], Batch[Fit]]] = []
        with Progress(len(candidates), "model") as bar:
            for indexes in batches_of(candidates):
                self.batches += self._fit_those_that_can(indexes, rows, is_refit=False)
                bar.update(len(indexes))
        fits = {n: fit for indexes, batch in self.batches for n, fit in zip(indexes, batch.fits())}
        self.fits = dict(sorted(fits.items()))
        for fit in self.fits.values():
            fit._warn()

    def note_failures(self, failures: Mapping[int, Exception]) -> None:
        """If that leaves no model, raise the first one's error."""
        self.failures = {**failures, **self.failures}
        if len(self.failures) == len(self.candidates):
            raise self.failures[0]

    def predictors(self) -> list[Predictor]:
        return [
            p for indexes, batch in self.batches for p in _renumbered(batch.predictors(), indexes)
        ]

    def common_classes(self, sources: list[Rows]) -> Classes | None:
        """If some model gives each class a probability, every class that any of the rows has."""
        fit = next((each for each in self.fits.values() if each._estimator.is_multiclass), None)
        if fit is None:
            return None
        response = fit._design.formula.response_label
        to_frame = fit._design.variables.only([response]).frame
        counts = [rows.run(through(to_frame, count_classes(response))) for rows in sources]
        return Classes(reduce(LevelCounts.merge, counts).names(), "text")

    def without_each_fold(self) -> dict[int, list[Predictor]]:
        by_fold: dict[int, list[Predictor]] = {}
        with Progress(len(self.folds.held_out), "fold") as bar:
            for fold in self.folds.held_out:
                by_fold[fold] = []
                for indexes, batch in self.batches:
                    shared = batch.without_fold(fold) if isinstance(self.folds, Folds) else []
                    shortcuts = list(_renumbered(shared, indexes))
                    rest = set(indexes).difference(*[each.members for each in shortcuts])
                    by_fold[fold] += [*shortcuts, *self._refit(sorted(rest), fold)]
                bar.update()
        return by_fold

    def without_each_row(self) -> tuple[list[Predictor], dict[int, list[Predictor]]]:
        """Predictors that serve for most rows, and by row those that had to be fitted again."""
        shortcuts: list[Predictor] = []
        refits: dict[tuple[int, int], list[int]] = {}  # By row and batch, the models to refit.
        for at, (indexes, batch) in enumerate(self.batches):
            predictors, exceptions = batch.without_each_row()
            shortcuts += _renumbered(predictors, indexes)
            every_row = self._row_numbers() if len(exceptions) < len(indexes) else []
            for member, index in enumerate(indexes):
                for row in exceptions.get(member, every_row):
                    refits.setdefault((row, at), []).append(index)
        check_refits(len({row for row, _ in refits}))
        by_row: dict[int, list[Predictor]] = {}
        with Progress(len(refits), "fit") as bar:
            for (row, _), indexes in refits.items():
                by_row.setdefault(row, []).extend(self._refit(indexes, row))
                bar.update()
        return shortcuts, by_row

    def _row_numbers(self) -> list[int]:
        check_refits(self.rows.count())
        parts = self.rows.run(ask(lambda block: [np.asarray(block.columns[PART])], list.__add__))
        return list(np.concatenate(parts).tolist())

    def _refit(self, indexes: list[int], fold: int) -> list[Predictor]:
        """Learn everything afresh, for some models of one batch, from the rows outside a fold."""
        if set(indexes) <= set(self.failures):
            return []
        rows = self.rows.where(partial(self.folds.trains, fold))
        batches = self._fit_those_that_can(indexes, rows, is_refit=True)
        return [p for own, batch in batches for p in _renumbered(batch.predictors(), own)]

    def _fit_those_that_can(
        self, indexes: list[int], rows: Rows, is_refit: bool
    ) -> list[tuple[list[int], Batch[Fit]]]:
        if not (indexes := [index for index in indexes if index not in self.failures]):
            return []
        # A column that cannot be used at all is a fault in the data, and no failure of a model.
        data = None if is_refit else self._prepare(indexes, rows, is_refit)
        try:
            with counting_passes():
                return [(indexes, self._fit(indexes, rows, data))]
        except Exception as error:  # An outside estimator may raise anything.
            if len(indexes) == 1:
                if is_refit and isinstance(error, DataError):
                    error = DataError(
                        f"with one fold held out, the remaining rows cannot be fitted: {error}"
                    )
                self.note_failures({indexes[0]: error})
                return []
        return [
            each for index in indexes for each in self._fit_those_that_can([index], rows, is_refit)
        ]

    def _prepare(self, indexes: list[int], rows: Rows, is_refit: bool) -> ModelData:
        _, first, estimator, options = self.candidates[indexes[0]]
        if first.history:  # The search never checks its columns, so its whole scope is, here.
            return prepare([first.scope()], rows, options, takes_bars=estimator.takes_bars)
        data = estimator.prepare(
            [self.candidates[index].formula for index in indexes],
            rows,
            options,
            folds=self.folds if isinstance(self.folds, Folds) and not is_refit else NO_FOLDS,
            check_columns=not is_refit,
        )
        return replace(data, groups=self.groups)

    def _fit(self, indexes: list[int], rows: Rows, data: ModelData | None) -> Batch[Fit]:
        _, first, estimator, options = self.candidates[indexes[0]]
        if first.history:
            return Batch([search_again(first.history, estimator, rows, options)])
        formulas = [self.candidates[index].formula for index in indexes]
        return estimator.fit_many(data or self._prepare(indexes, rows, is_refit=True), formulas)


def _renumbered(predictors: list[Predictor], indexes: Sequence[int]) -> Iterator[Predictor]:
    for predictor in predictors:
        yield predictor._replace(members=[indexes[member] for member in predictor.members])
