"""The file that a fit is saved in: versioned JSON, with no training rows and no code."""

import hashlib
import json
import math
import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regress.design.census import Shape
from regress.design.coding import Levels
from regress.design.design import Design
from regress.errors import DataError, first_few
from regress.formula.terms import expand
from regress.models.spec import History, Method, Spec
from regress.transforms.contrasts import Contrast, contrast_named
from regress.transforms.supplied import supplied_constant
from regress.transforms.variables import Variables

FORMAT, VERSION = "regress fit", 2
# Strict JSON has no NaN or infinity, so each is written as an object with this one key.
_NOT_FINITE = "not finite"


def env_used(spec: Spec, design: Design) -> dict[str, Any]:
    """What the fit takes from `env`, also for its subset, its weights and its search."""
    named = spec.env_outside_formula()
    plain = {name: v if callable(v) else supplied_constant(name, v) for name, v in named.items()}
    return plain | design.variables.env


def record_of(spec: Spec, design: Design, dropped: int, numbers: dict[str, Any]) -> dict[str, Any]:
    """A fit as dicts, lists, text, numbers and arrays, with none of this package's classes."""
    variables, used = design.variables, env_used(spec, design)
    spec = spec.without_data()
    return {
        "format": FORMAT,
        "version": VERSION,
        "meaning": 1 if variables.is_version_1 else VERSION,
        "model": spec.method.name,
        "options": spec.method.options(),
        "formula": spec.formula,
        "dot": design.terms.dot,
        "weights": spec.weights,
        "subset": spec.subset,
        "contrasts": dict(spec.contrasts or {}),
        "constants": {name: value for name, value in used.items() if not callable(value)},
        "functions": [name for name, value in variables.env.items() if callable(value)],
        "history": spec.history and spec.history._asdict(),
        "schema": {name: variables.schema[name] for name in variables.columns()},
        "states": variables.states,
        "shapes": {label: _shape_record(shape) for label, shape in design.layout.shapes.items()},
        "dropped": dropped,
        "numbers": numbers,
    }


def write(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    record = _strict(record)
    text = json.dumps(record | {"checksum": _checksum(record)}, allow_nan=False)
    target = Path(path).resolve()
    target.parent.stat()  # So that a missing folder is reported under its own name.
    # Written beside the target and then renamed, so that a failure never spoils an earlier file.
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _strict(value.tolist())
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    is_finite = not isinstance(value, float) or math.isfinite(value)
    return value if is_finite else {_NOT_FINITE: repr(value)}


def _number_or_object(found: dict[str, Any]) -> Any:
    return float(found[_NOT_FINITE]) if found.keys() == {_NOT_FINITE} else found


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        text = Path(path).read_bytes()
        record = json.loads(text, object_hook=_number_or_object)
    except (ValueError, TypeError, RecursionError) as error:
        raise DataError(f"{path} is cut short, or is not a saved fit: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise DataError(f"{path} is not a fit saved by regress.")
    check_version(record, str(path))
    if record["version"] > 1 or "checksum" in record:
        written = json.loads(text)
        if written.pop("checksum", None) != _checksum(written):
            raise DataError(f"{path} is damaged: it has changed since it was saved.")
    return record


def check_version(record: dict[str, Any], source: str) -> None:
    version = record.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"{source} is damaged: it has no format version.")
    if version > VERSION:
        raise DataError(
            f"{source} has format version {version}, and this release reads up to version "
            f"{VERSION}. It was saved by a newer release: upgrade regress."
        )


def check_functions(record: dict[str, Any], env: Mapping[str, Any]) -> None:
    if absent := [name for name in record.get("functions", []) if not callable(env.get(name))]:
        raise DataError(
            f"this fit uses your own {first_few(absent)}, and a file holds no code. "
            f"Pass it again: load(path, env={{{absent[0]!r}: ...}})."
        )


def restore(record: dict[str, Any], method: Method, env: Mapping[str, Any]) -> tuple[Spec, Design]:
    # Only what the fit used may take part, so that a new name in `env` cannot change its meaning.
    used = {name: env[name] for name in record["functions"]} | record["constants"]
    options = {name: record[name] for name in ("weights", "subset", "contrasts")}
    terms = expand(record["formula"], record["dot"])
    variables = Variables.bind(
        terms.variables.values(), list(record["schema"]), used, record.get("meaning", 1) == 1
    )
    variables = replace(variables, schema=record["schema"], states=record["states"])
    shapes = {label: _shape(shape) for label, shape in record["shapes"].items()}
    history = History(**record["history"]) if record.get("history") else None
    spec = Spec(record["formula"], method, env=dict(env) | used, history=history, **options)
    spec = replace(spec, env=spec.env_outside_formula() | used)
    return spec, Design.of(terms, variables, shapes)


def _shape_record(shape: Shape) -> Any:
    if isinstance(shape, Levels):
        return {"names": shape.names, "shares": shape.shares, "contrast": list(shape.contrast)}
    return shape


def _shape(record: Any) -> Shape:
    if isinstance(record, list | tuple):
        return tuple(record)
    (kind, base, how_many), names = record["contrast"], tuple(record["names"])
    shares = np.reshape(record["shares"], len(names)).tolist()
    return Levels(names, shares, Contrast(contrast_named(kind).kind, base, how_many))
