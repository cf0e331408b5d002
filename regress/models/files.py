"""The file that a record is saved in: strict JSON with a version and a checksum."""

import hashlib
import json
import math
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from regress.errors import DataError

FORMAT, VERSION = "regress fit", 3
# Strict JSON has no NaN or infinity, so each is written as an object with this one key.
_NOT_FINITE = "not finite"


def write(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    record = {key: _strict(value) for key, value in record.items()}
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


def _strict(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _strict(value.tolist())
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    is_finite = not isinstance(value, float) or math.isfinite(value)
    return value if is_finite else {_NOT_FINITE: repr(value)}


def _number_or_object(found: dict[str, str]) -> object:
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
