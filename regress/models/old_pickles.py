"""`read_old_pickle`: pickles from 0.1.0, which name classes that no longer exist."""

import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regress.data.block import WEIGHTS, Rows
from regress.data.sources import open_rows
from regress.data.table import Table
from regress.design.options import Options
from regress.design.prepare import prepare
from regress.errors import DataError
from regress.models.fit import Fit
from regress.models.saving import restore
from regress.models.version_1 import upgraded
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
        if module in ("builtins", "__builtin__") and name == "getattr":
            # A stand-in has no methods, and none is ever called, so anything can take their place.
            return lambda owner, method: getattr(owner, method, _StandIn)
        if not module.startswith("regress."):
            return super().find_class(module, name)
        return np.ndarray if name in ("Whole", "Days", "Instants", "Durations") else _StandIn


def read_old_pickle(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that 0.1.0 pickled. Like any pickle it can run code, so open only your own.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Fit
        Its formula and options fitted again to its rows, with the meaning that they had then.

    Examples
    --------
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
    env = {**(old.spec.env or {}), **old.design.variables.env}
    saved: Fit = restore(upgraded(_record(old)), env)
    if old.rows is None:
        return saved
    design = saved._design
    options = Options.of(old.spec.weights, old.spec.subset, old.spec.contrasts, env)
    # In 0.1.0, a variable that the formula removed still dropped the rows that lacked it.
    rows = _rows(old.rows, options)
    removed = Variables.bind(design.formula.removed, rows.names, env, is_version_1=True)
    removed = replace(removed, schema=design.variables.schema, states=design.variables.states)
    rows = rows.select(removed.columns()).where(removed.complete)
    data = prepare([design.formula], rows, options, check_columns=False, frozen=design.variables)
    counts = data.counts._replace(dropped=old.dropped)
    fit = saved._estimator.fit(replace(data, design=design, counts=counts))
    if fit.nobs != saved.nobs:
        raise DataError(f"the rows that {source} was fitted to have changed, or cannot be found.")
    return fit


def _rows(old: Any, options: Options) -> Rows:
    rows = open_rows(old.data)
    if not isinstance(rows, Table):
        return options.apply(rows)
    if WEIGHTS in old.added:
        rows = rows.with_values(WEIGHTS, old.added[WEIGHTS])
    return rows if old.kept is None else rows.masked(np.isin(np.arange(rows.size), old.kept))


def _record(old: Any) -> dict[str, Any]:
    """What `save` would have written of the old fit."""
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
        "contrasts": spec.contrasts or {},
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
    }
    return numbers | ({"coefficients": old["with_constant"]} if "with_constant" in old else {})
