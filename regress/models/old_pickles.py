"""`read_old_pickle`: pickles from 0.1.0, which name classes that no longer exist."""

import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regress.data.block import WEIGHTS
from regress.data.sources import open_rows
from regress.data.table import Table
from regress.errors import DataError
from regress.models.fit import Fit
from regress.models.loading import restore
from regress.transforms.variables import Variables


class _StandIn:
    """Takes the place of any class or function of 0.1.0, and keeps what the pickle gives it."""

    fields: tuple[Any, ...]  # Those of a named tuple, in order.

    def __new__(cls, *fields: Any) -> "_StandIn":
        stand_in = super().__new__(cls)
        stand_in.fields = fields
        return stand_in

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state[1] if isinstance(state, tuple) else state)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (
            module in ("builtins", "__builtin__") and name == "getattr"
        ):  # A method of a stand-in is never called.
            return lambda owner, method: getattr(owner, method, _StandIn)
        if not module.startswith("regress."):
            return super().find_class(module, name)
        return np.ndarray if name in ("Whole", "Days", "Instants", "Durations") else _StandIn


def read_old_pickle(path: str | os.PathLike[str]) -> Fit:
    """The fit in a pickle from 0.1.0. Like any pickle, it can run code: open only your own.

    >>> import pickle
    >>> _ = (folder / "fit.pickle").write_bytes(pickle.dumps(fit))
    >>> read_old_pickle(folder / "fit.pickle").nobs
    1728
    """
    try:
        with Path(path).open("rb") as file:
            old = _Unpickler(file).load()
        return old if isinstance(old, Fit) else _migrated(old, str(path))
    except (pickle.UnpicklingError, EOFError, AttributeError, LookupError, TypeError) as error:
        raise DataError(f"{path} is damaged, or is not a pickled fit: {error}") from error


def _migrated(old: Any, source: str) -> Fit:
    """The old fit's state is put in the form of a version 1 file, and its rows are put back."""
    record, env = _record(old), old.design.variables.env
    fit = restore(record | {"version": 2, "meaning": 1}, {**(old.spec.env or {}), **env}, source)
    if old.rows is None:
        return fit
    spec = replace(fit.spec, weights=old.spec.weights, subset=old.spec.subset, env=old.spec.env)
    rows = open_rows(old.rows.data)
    if isinstance(rows, Table):
        if old.rows.kept is not None:
            rows = rows.masked(np.isin(np.arange(rows.size), old.rows.kept))
        if (weights := old.rows.added.get(WEIGHTS)) is not None:
            rows = rows.with_values(WEIGHTS, weights if rows.kept is None else weights[rows.kept])
    else:
        rows = spec.weighted(spec.subsetted(rows))
    # In 0.1.0, a variable that the formula removed still dropped the rows that lacked it.
    variables = fit.design.variables
    removed = Variables.bind(fit.design.terms.removed, rows.names, env, is_version_1=True)
    removed = replace(removed, schema=variables.schema, states=variables.states)
    rows = rows.select(removed.columns()).where(removed.complete).select(variables.columns())
    return replace(fit, spec=spec, rows=rows)


def _record(old: Any) -> dict[str, Any]:
    spec, variables = old.spec, old.design.variables
    options = {name: value for name, value in vars(spec.method).items() if name != "fields"}
    shapes = {
        label: shape
        if isinstance(shape, tuple)
        else vars(shape) | {"contrast": shape.contrast.fields}
        for label, shape in old.design.layout.shapes.items()
    }
    return {
        "model": options.get("name", "glm" if "family" in options else "lm"),
        "options": options,
        "formula": spec.formula,
        "dot": old.design.terms.fields[7],
        "weights": spec.weights if isinstance(spec.weights, str | None) else (),
        "subset": spec.subset if isinstance(spec.subset, str | None) else (),
        "contrasts": spec.contrasts,
        "constants": {name: v for name, v in variables.env.items() if not callable(v)},
        "functions": [name for name, v in variables.env.items() if callable(v)],
        "schema": variables.schema,
        "states": variables.states,
        "shapes": shapes,
        "dropped": old.dropped,
        "numbers": _numbers(vars(old)),
    }


def _numbers(old: dict[str, Any]) -> dict[str, Any]:
    def named(key: str, names: str) -> dict[str, Any] | None:
        return dict(zip(names.split(), old[key].fields)) if old.get(key) else None

    root, size = (old["solution"].triangle if "solution" in old else old["triangle"]).fields
    numbers = old | {
        "triangle": {"size": size, "rows": [row[at:] for at, row in enumerate(root)]},
        "weights": named("weights", "total total_log least greatest any_zero"),
        "residuals": named("saved_residuals", "names values"),
        "review": named("review", "deviance null_deviance pearson log_density"),
        "tuning": named("tuning", "folds errors standard_errors"),
        "failure": old["likelihood"].failure if "likelihood" in old else None,
        "weighted_at": old.get("previous"),
    }
    return numbers | ({"coefficients": old["with_constant"]} if "with_constant" in old else {})
