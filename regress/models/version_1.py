"""Turning a record of format version 1 into one of today's, with the meaning that it had."""

from typing import Any

import numpy as np

from regress.data.block import Block
from regress.design.design import Design
from regress.linalg.least_squares import solve
from regress.linalg.triangle import Triangle
from regress.transforms.version_1 import check_states


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    numbers, size = record["numbers"], record["numbers"]["triangle"]["size"]
    settings = {name: value for name, value in record["options"].items() if name != "name"}
    if record["model"] in ("ridge", "lasso"):  # These kept nothing about their weights.
        weights = {"total": size, "total_log": 0, "least": 1, "greatest": 1, "any_zero": False}
    else:
        weights = numbers["weights"]
    counts = {
        "complete": size + weights["any_zero"],
        "dropped": record["dropped"],
        "weighted": size,
        "total_weight": weights["total"],
        "total_log_weight": weights["total_log"],
        "least_weight": weights["least"],
        "greatest_weight": weights["greatest"],
    }
    if record["model"] == "glm":
        numbers = _glm_numbers(numbers, settings["tol"])
    changes = {"settings": settings, "counts": counts, "numbers": numbers}
    return record | changes | {"meaning": 1, "history": None}


def _glm_numbers(old: dict[str, Any], tol: float) -> dict[str, Any]:
    """The coefficients were not stored, but follow from the last least-squares problem."""
    solution = solve(Triangle.restore(old["triangle"], len(old["triangle"]["rows"][0])), tol)
    notes = old["notes"]
    return old | {
        "kept": solution.kept,
        "coefficients": solution.coefficients,
        "goodness": old["review"],
        "classes": [] if old["failure"] is None else [old["failure"]],
        "outcome": next((note for note in notes if note.startswith("Modelled")), None),
        "warnings": [note.removeprefix("Warning: ") for note in notes if note.startswith("Warn")],
        **dict.fromkeys(["weighted_at", "separation", "plain_triangle"]),
    }


def try_out(design: Design) -> None:
    """A version 1 file has no checksum, so damage shows only when its parts are used."""
    variables = design.variables
    check_states(variables.calls_that_learn(), variables.states, variables.schema)
    no_rows = Block(dict.fromkeys(variables.schema, np.zeros(0)), 0, 0, list)
    design.layout.matrix(design.predictors.frame(no_rows))
