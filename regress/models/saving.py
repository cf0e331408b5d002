"""A fit as a record of plain values, which `save` writes and a pickle holds, and the way back."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.data.table import Table
from regress.design.absorbed import AbsorbedEffect, in_long_blocks
from regress.design.coding import Levels, Shape
from regress.design.counts import RowCounts
from regress.design.covariance_choice import CLASSICAL, CovarianceChoice
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, checks_keywords, first_few
from regress.formula.terms import History, expand
from regress.models import files, version_1
from regress.models.estimator import ESTIMATORS, Estimator, FitType
from regress.transforms.contrasts import CONSTANT, INDICATORS, Contrast, contrast_named
from regress.transforms.lag_reach import rows_reached
from regress.transforms.supplied import supplied_constant
from regress.transforms.timing import Period, Timing
from regress.transforms.variables import Variables

Record = dict[str, Any]
# What reading a record raises if a part of it is absent or of the wrong kind.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@checks_keywords
def load(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a fit that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The file.
    env : dict, optional
        Any functions of your own that the fit used, since a file holds no code.

    Returns
    -------
    Fit
        It predicts and summarises, but has no training rows.

    Examples
    --------
    >>> fit.save(folder / "fit.json")
    >>> load(folder / "fit.json").coef.equals(fit.coef)
    True
    """
    record, env = files.read(path), env or {}
    if absent := [name for name in record.get("functions") or [] if not callable(env.get(name))]:
        raise DataError(
            f"this fit uses your own {first_few(absent)}, and a file holds no code. "
            f"Pass it again: load(path, env={{{absent[0]!r}: ...}})."
        )
    if record["version"] > 1 and isinstance(name := record.get("model"), str):
        _check_known(name)
    try:
        if record["version"] > 1:
            return restore(record, env)
        fit = restore(version_1.upgraded(record), env)
        version_1.try_out(fit._design)
        str(fit.summary())
    except _DAMAGE as error:
        raise DataError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return fit


def record_of(data: ModelData, estimator: Estimator[FitType], numbers: Record) -> Record:
    """A fit as dicts, lists, text, numbers and arrays, with none of this package's classes."""
    formula, variables = data.design.formula, data.design.variables
    options, env = data.options.without_values(), _env_used(data)
    timing = variables.timing
    return {
        "format": files.FORMAT,
        "version": files.VERSION,
        # The version whose rules for reading a formula and its columns the fit follows.
        "meaning": 1 if variables.is_version_1 else files.VERSION,
        "model": estimator.name,
        "settings": estimator.settings(),
        "formula": formula.source,
        "dot": formula.dot,
        "history": formula.history and formula.history._asdict(),
        "weights": options.weights,
        "subset": options.subset,
        "contrasts": dict(options.contrasts),
        "missing": options.missing,
        "offset": options.offset,
        "covariance": list(options.covariance),
        "timing": timing and [*timing[:2], timing.period and list(timing.period)],
        "constants": {
            name: supplied_constant(name, v) for name, v in env.items() if not callable(v)
        },
        "functions": [name for name, value in variables.env.items() if callable(value)],
        "schema": {name: variables.schema[name] for name in variables.columns()},
        "states": variables.states,
        "shapes": {
            label: _shape_record(shape)
            for label, shape in data.design.with_instruments.shapes.items()
        },
        "effects": [effect.record() for effect in data.design.effects],
        "counts": data.counts._asdict(),
        "numbers": numbers,
    }


def restore(record: Record, env: Mapping[str, Any], rows: Record | None = None) -> Any:
    formula = expand(record["formula"], record["dot"], has_own_i="i" in record["functions"])
    formula = formula._replace(history=record["history"] and History(**record["history"]))
    # Only what the fit used may take part, so that a new name in `env` cannot change its meaning.
    used = {name: env[name] for name in record["functions"]} | record["constants"]
    schema, is_version_1 = record["schema"], record["meaning"] == 1
    timing = _timing(*record["timing"]) if record.get("timing") else None
    variables = Variables.bind(formula.variables.values(), list(schema), used, is_version_1, timing)
    missing = record.get("missing", "drop")
    if missing == "impute":
        variables = variables.with_gaps_filled(formula)
    variables = replace(variables, schema=schema, states=record["states"])
    shapes = {label: _shape(shape) for label, shape in record["shapes"].items()}
    kind, clusters, lags = record.get("covariance", CLASSICAL)
    options = Options(
        record["weights"],
        record["subset"],
        record["contrasts"],
        {**env, **used},
        missing,
        timing and timing._replace(period=None),
        record.get("offset", ""),
        CovarianceChoice(kind, tuple(clusters), lags),
    )
    saved = zip(formula.effects, record.get("effects", []), strict=True)
    effects = [AbsorbedEffect.restore(*each) for each in saved]
    design = replace(Design.of([formula], variables, shapes), effects=effects)
    data = ModelData(design, options, RowCounts(**record["counts"]), None)
    data = replace(data, options=replace(options, env=_env_used(data)))
    if rows is not None:
        table = Table.restore(rows)
        if timing and variables.looks_back:
            table = timing.attach(table)
        if len(rows["frame"]) < rows["full_size"]:
            table = table.holding_only(variables.lags)
        held = variables.select(table, variables.columns())
        if effects:
            held = in_long_blocks(held, effects, design.with_instruments.width)
        data = replace(data, rows=held, options=replace(data.options, **rows["values"]))
    return ESTIMATORS[record["model"]](**record["settings"]).restore(data, record["numbers"])


def for_pickle(
    data: ModelData, estimator: Estimator[FitType], numbers: Record
) -> tuple[object, ...]:
    """A pickle holds the record, the user's own functions, and the rows and columns used."""
    functions = {name: value for name, value in _env_used(data).items() if callable(value)}
    rows = None
    if isinstance(data.rows, Table):
        table, variables = data.table("pickling"), data.design.variables
        ordering = variables.timing.columns if variables.timing else []
        clusters = [name for name in data.options.covariance.columns if name in table.names]
        names = list(
            dict.fromkeys([*variables.columns(), *estimator.reserved_columns, *ordering, *clusters])
        )
        reached = table.collect(partial(rows_reached, variables)) if variables.looks_back else None
        rows = table.record(names, also=reached)
        # Values given for each row must not give away the labels of the rows that were left out.
        values = data.options.labelled_by(table.given_index).given_as_values()
        rows["values"] = {
            name: given
            for name, given in values.items()
            if table.kept is None or ("used" not in rows and not _has_labels(given))
        }
    return restore_pickle, (record_of(data, estimator, numbers), functions, rows)


def restore_pickle(record: Record, functions: Mapping[str, Any], rows: Record | None) -> Any:
    files.check_version(record, "this pickle")
    _check_known(record["model"])
    return restore(record, functions, rows)


def _has_labels(values: object) -> bool:
    return isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)


def _timing(time: str, unit: str | None, period: tuple[str, float] | None) -> Timing:
    return Timing(time, unit, Period(period[0], float(period[1])) if period else None)


def _check_known(model: str) -> None:
    if model not in ESTIMATORS:
        raise DataError(
            f"this fit is of a model named {model!r}, which is not known here. "
            "Import the module that defines it first, or upgrade regress."
        )


def _env_used(data: ModelData) -> dict[str, Any]:
    """What the fit takes from `env`, also for its subset, its weights and its stepwise search."""
    options, history = data.options, data.design.formula.history
    searched = history.variables if history else []
    return (
        options.env_named_in(options.subset, options.weights, *searched) | data.design.variables.env
    )


def _shape_record(shape: Shape) -> object:
    if isinstance(shape, Levels):
        return {"names": shape.names, "shares": shape.shares, "contrast": list(shape.contrast)}
    return shape


def _shape(record: Record | list[str]) -> Shape:
    if not isinstance(record, dict):
        return tuple(record)
    (kind, base, how_many, *more), names = record["contrast"], tuple(record["names"])
    shares = np.reshape(record["shares"], len(names)).tolist()
    kind = kind if kind in (CONSTANT, INDICATORS) else contrast_named(kind).kind
    return Levels(names, shares, Contrast(kind, base, how_many, *more))
