"""`load`: from a saved file back to the right kind of fit."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regress.data.block import Block
from regress.data.table import Table
from regress.errors import DataError, checks_keywords
from regress.models import storage
from regress.models.fit import Fit
from regress.models.glm.fit import Reweighting
from regress.models.linear import LeastSquares
from regress.models.penalised import Penalty
from regress.transforms.version_1 import check_states

_METHODS: dict[str, Any] = {
    "lm": LeastSquares,
    "glm": Reweighting,
    "ridge": Penalty,
    "lasso": Penalty,
}


@checks_keywords
def load(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a fit that `save` wrote. `env` gives back any functions of your own that it used.

    >>> fit.save(folder / "fit.json")
    >>> load(folder / "fit.json").coef.equals(fit.coef)
    True
    """
    return restore(storage.read(path), env or {}, str(path))


def restore(record: dict[str, Any], env: Mapping[str, Any], source: str) -> Fit:
    storage.check_functions(record, env)
    try:
        method = _METHODS[record["model"]](**record["options"])
        spec, design = storage.restore(record, method, env)
        fit: Fit = method.restore(spec, design, record["dropped"], record["numbers"])
        if record["version"] == 1:  # It has no checksum, so its parts are tried out instead.
            check_states(design.variables.calls_that_learn(), record["states"], record["schema"])
            design.layout.matrix(design.predictors.frame(_no_rows(design.variables.schema)))
            str(fit.summary())
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise DataError(f"{source} is damaged: {type(error).__name__}: {error}") from error
    return fit


def _no_rows(names: Iterable[str]) -> Block:
    return Block(dict.fromkeys(names, np.zeros(0)), 0, 0, list)


def restore_pickle(
    record: dict[str, Any], functions: Mapping[str, Any], rows: dict[str, Any] | None
) -> Fit:
    storage.check_version(record, "this pickle")
    fit = restore(record, functions, "this pickle")
    if rows is None:
        return fit
    table = Table.restore(rows).select(fit.design.variables.columns())
    return replace(fit, rows=table, spec=replace(fit.spec, **rows["given"]))
