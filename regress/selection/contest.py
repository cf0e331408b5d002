"""What `compare` and `cross_validate` share: from the user's models to common rows to a table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.passes import together
from regress.data.sources import in_memory
from regress.design.design import no_rows_error, warn_of_dropped_rows
from regress.errors import DataError, first_few
from regress.selection.candidates import (
    common_scale,
    complete_for_all,
    group,
    is_classification,
    read_models,
)
from regress.selection.comparison import Comparison
from regress.selection.judging import Judge, Verdicts
from regress.selection.metrics import metric_named
from regress.selection.training import Trained


class Contest:
    def __init__(
        self,
        models: Any,
        rows: Rows,
        metric: Any,
        higher_is_better: bool | None,
        weights: Any,
        env: Mapping[str, Any] | None,
        fold_column: str | None = None,
    ) -> None:
        self.candidates = read_models(models, rows, weights, env, fold_column)
        self.groups = group(self.candidates, rows.names)
        self.scale, self.inverses = common_scale(self.candidates)
        default = "log_loss" if is_classification(self.candidates) else "rmse"
        self.metric = metric_named(default if metric is None else metric, higher_is_better)
        if self.metric.own:
            in_memory(rows, "a function as the metric", "Use one of the named metrics.")
        self.spec = self.candidates[0].spec  # For the weights and the subset, which all share.
        self.columns = [name for each in self.groups for name in each.variables.columns()]
        self.width = len(set(self.columns)) + len(self.candidates)

    def common_rows(self, sources: list[Rows], training: Rows) -> tuple[list[Rows], int]:
        """Each source's rows that every model can use, and how many were in the running."""
        spec = self.spec
        sources = [spec.weighted(spec.subsetted(rows, training), training) for rows in sources]
        count = sum(rows.count() for rows in sources)
        training = spec.subsetted(training) if isinstance(spec.subset, str) else training
        plans = {at: g.variables.learned() for at, g in enumerate(self.groups)}
        variables = list(training.run(together(plans)).values())
        keep = partial(complete_for_all, variables)
        common = [rows.select(self.columns).where(keep) for rows in sources]
        if not common[0].size_hint():
            raise sources[0].run(no_rows_error(variables, sources[0].count()))
        self.explain_dropping: Callable[[int], None] = lambda dropped: sources[0].run(
            warn_of_dropped_rows(variables, dropped, count)
        )
        self.count = count
        return common, count

    def judge(self, trained: list[Trained], **held_out: Any) -> Judge:
        return Judge(self.metric, self.inverses, [each.placed for each in trained], **held_out)

    def result(
        self,
        scores: dict[str, Array],
        trained: list[Trained],
        headline: list[str],
        dropped: int,
        held_out: Verdicts,
    ) -> Comparison:
        if dropped > self.count / 2:
            self.explain_dropping(dropped)
        names = [candidate.name for candidate in self.candidates]
        table = pd.DataFrame(scores, index=pd.Index(names, tupleize_cols=False))
        ranking = scores["Validation"] * (-1 if self.metric.higher_is_better else 1)
        if np.isnan(ranking).all():
            raise DataError(f"{self.metric.label} is undefined on the validation rows.")
        # Of models that differ only by rounding, the first is chosen.
        lowest = np.nanmin(ranking)
        best = names[int(np.argmax(ranking <= lowest + 1e-12 * abs(lowest)))]
        fits = {p: fit for each in trained for p, fit in zip(each.group.places, each.fits)}
        undetermined = sum(verdict.undetermined for verdict in held_out.values())
        collinear = [
            f"{_rows(n)} of {name!r}"
            for name, n in zip(names, np.asarray(undetermined).tolist())
            if n
        ]
        searched = [name for name, spec, _ in self.candidates if spec.history]
        notes = [note for fit in fits.values() for note in getattr(fit, "notes", [])]
        averaged = sum(verdict.averaged for verdict in held_out.values())
        transformed = [name for name, inverse in zip(names, self.inverses) if inverse]
        events = [
            (dropped, f"Dropped for all models: {_rows(dropped)} with missing values."),
            (self.spec.weights is not None, "Errors are weighted."),
            (averaged, f"Unseen levels were averaged in {_rows(averaged)}."),
            (
                transformed,
                f"Back-transformed to the scale of {self.scale}: {first_few(transformed)}.",
            ),
            (
                collinear,
                f"Aliased terms: the minimum-norm solution scored {', '.join(collinear)}.",
            ),
            (searched, f"Terms were chosen again in each training part: {first_few(searched)}."),
        ]
        modelled = [f"{note}." for note in dict.fromkeys(notes) if note.startswith("Modelled")]
        footer = headline + modelled + [text for happened, text in events if happened]
        by_name = {name: fits[place] for place, name in enumerate(names)}
        return Comparison(table, best, by_name, self.metric.label, footer)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
