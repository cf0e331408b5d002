"""The file that a fit is saved in: versioned JSON, with no training rows and no code."""

import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from regress.design.census import Shape
from regress.design.contrasts import Contrast, Levels
from regress.design.design import Design
from regress.design.supplied import supplied_constant
from regress.design.variables import Variables
from regress.errors import DataError, first_few
from regress.formula.terms import expand
from regress.models.spec import Method, Spec

FORMAT, VERSION = "regress fit", 1


def write(
    path: str | os.PathLike[str], spec: Spec, design: Design, dropped: int, numbers: dict[str, Any]
) -> None:
    variables, used = design.variables, dict(design.variables.env)
    for given in (spec.subset, spec.weights):  # Their constants, so that the fit can be repeated.
        supplied = spec.env_for(given) if isinstance(given, str) else {}
        used |= {
            name: supplied_constant(name, v) for name, v in supplied.items() if not callable(v)
        }
    spec = spec.without_data()
    record = {
        "format": FORMAT,
        "version": VERSION,
        "model": spec.method.name,
        "options": spec.method.options(),
        "formula": spec.formula,
        "dot": design.terms.dot,
        "weights": spec.weights,
        "subset": spec.subset,
        "contrasts": dict(spec.contrasts or {}),
        "constants": {name: value for name, value in used.items() if not callable(value)},
        "functions": [name for name, value in used.items() if callable(value)],
        "schema": {name: variables.schema[name] for name in variables.columns()},
        "states": variables.states,
        "shapes": {label: _shape_record(shape) for label, shape in design.layout.shapes.items()},
        "dropped": dropped,
        "numbers": numbers,
    }
    target = Path(path).resolve()
    target.parent.stat()  # So that a missing folder is reported under its own name.
    # Written beside the target and then renamed, so that a failure never spoils an earlier file.
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8") as file:
            file.write(json.dumps(record, default=lambda array: array.tolist()))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        record = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is cut short, or is not a saved fit: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise DataError(f"{path} is not a fit saved by regress.")
    if record.get("version") != VERSION:
        raise DataError(
            f"{path} has format version {record.get('version')!r}, and this release reads version "
            f"{VERSION}. It was saved by a newer release: upgrade regress."
        )
    return record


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
    variables = Variables.bind(terms.variables.values(), list(record["schema"]), used)
    variables = replace(variables, schema=record["schema"], states=record["states"])
    shapes = {label: _shape(shape) for label, shape in record["shapes"].items()}
    return Spec(record["formula"], method, env=used, **options), Design.of(terms, variables, shapes)


def _shape_record(shape: Shape) -> Any:
    if isinstance(shape, Levels):
        return {"names": shape.names, "shares": shape.shares, "contrast": shape.contrast}
    return shape


def _shape(record: Any) -> Shape:
    if isinstance(record, list):
        return tuple(record)
    return Levels(tuple(record["names"]), record["shares"], Contrast(*record["contrast"]))
