"""The models of a comparison, put on common rows and a common scale."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.table import Table
from regress.errors import DataError
from regress.formula.parser import formula_text
from regress.formula.syntax import Node
from regress.formula.terms import Formula, expand
from regress.models.fit import Fit
from regress.models.glm.fit import Reweighting
from regress.models.linear import LeastSquares
from regress.models.spec import Spec
from regress.transforms.functions import r_name
from regress.transforms.variables import Variables

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
    "sqrt": np.square,
}


class Candidate(NamedTuple):
    name: Any
    spec: Spec
    terms: Formula


@dataclass(frozen=True)
class Group:
    """Models that can share one reading of the rows."""

    places: list[int]  # In the table.
    members: list[Candidate]
    variables: Variables  # Not yet learned.

    @property
    def spec(self) -> Spec:
        return self.members[0].spec


def read_models(
    models: Any, rows: Rows, weights: Any, env: Mapping[str, Any] | None, folds: str | None
) -> list[Candidate]:
    if isinstance(models, str | Fit) or type(models).__module__.startswith("formulaic."):
        models = [models]
    named = models.items() if isinstance(models, Mapping) else ((None, model) for model in models)
    candidates = [_candidate(name, model, rows, weights, env, folds) for name, model in named]
    if not candidates:
        raise ValueError("there are no models to compare.")
    names = pd.Index(
        [candidate.name for candidate in candidates], dtype=object, tupleize_cols=False
    )
    if names.has_duplicates:
        raise ValueError(
            f"two models are named {names[names.duplicated()][0]!r}. Pass a dict to name them."
        )
    for option in ("weights", "subset"):
        first, *others = (getattr(candidate.spec, option) for candidate in candidates)
        if not all(_is_same(first, other) for other in others) or not _mean_the_same(
            candidates, first
        ):
            raise DataError(
                f"these models have different {option}, so their errors cannot be compared. "
                f"Give every model the same {option}."
            )
    return candidates


def _candidate(
    name: Any,
    model: Any,
    rows: Rows,
    weights: Any,
    env: Mapping[str, Any] | None,
    folds: str | None,
) -> Candidate:
    if not isinstance(model, Fit):
        spec = Spec.of(formula_text(model), LeastSquares(), weights=weights, env=env)
        return Candidate(
            spec.formula if name is None else name, spec, spec.terms(rows.names_for_dot, folds)
        )
    spec = model.spec.labelled_by(model.rows.given_index if isinstance(model.rows, Table) else None)
    if spec.weights is None:
        spec = replace(spec, weights=weights)
    elif weights is not None and not _is_same(weights, spec.weights):
        raise DataError("a fit has different weights from those given as weights=.")
    if name is None:
        name = spec.formula if spec.method.name == "lm" else spec.short_call()
    return Candidate(name, spec, model.design.terms)


def _is_same(left: Any, right: Any) -> bool:
    if isinstance(left, str | None) or isinstance(right, str | None):
        return type(left) is type(right) and left == right
    return left is right or pd.Series(left).astype(float).equals(pd.Series(right).astype(float))


def _mean_the_same(candidates: list[Candidate], text: Any) -> bool:
    """Whether an expression takes the same things from every model's `env`."""
    first, *others = (c.spec.env_for(text if isinstance(text, str) else "") for c in candidates)
    return all(
        other.keys() == first.keys() and all(np.array_equal(other[n], first[n]) for n in first)
        for other in others
    )


def group(candidates: list[Candidate], columns: Iterable[str]) -> list[Group]:
    places: dict[Any, list[int]] = {}
    for at, (_, spec, terms) in enumerate(candidates):
        supplied = [(name, id(value)) for name, value in (spec.env or {}).items()]
        key = spec.method, terms.sides()[0], *terms.offsets, repr(spec.contrasts), *supplied
        # Contrasts name factors, which a model without them would be refused for.
        is_shared = isinstance(spec.method, LeastSquares) and not (spec.contrasts or spec.history)
        places.setdefault(key if is_shared else at, []).append(at)
    groups = []
    for ats in places.values():
        members = [candidates[at] for at in ats]
        nodes = {label: n for member in members for label, n in member.terms.variables.items()}
        if history := members[0].spec.history:  # Its search needs rows that have the whole scope.
            nodes |= expand(f"~ {' + '.join(history.variables)}", []).variables
        variables = Variables.bind(nodes.values(), list(columns), members[0].spec.env)
        groups.append(Group(ats, members, variables))
    return groups


def complete_for_all(variables: list[Variables], block: Block) -> Array:
    return np.asarray(np.logical_and.reduce([each.complete(block) for each in variables]))


def is_classification(candidates: list[Candidate]) -> bool:
    methods = [candidate.spec.method for candidate in candidates]
    return all(
        isinstance(method, Reweighting) and "binomial" in method.family for method in methods
    )


def common_scale(candidates: list[Candidate]) -> tuple[str, list[Callable[[Array], Array] | None]]:
    """The response that every model is scored on, and the inverse that takes each to it."""
    readings = [_readings(c.terms.response, c.spec.env or {}) for c in candidates]
    for scale in readings[0]:
        if all(scale in options for options in readings) and _mean_the_same(candidates, scale):
            return scale, [options[scale] for options in readings]
    responses = ", ".join(dict.fromkeys(candidate.terms.sides()[0] for candidate in candidates))
    raise DataError(
        f"these responses are on scales that cannot be compared: {responses}. Responses may "
        f"differ only by {', '.join(_INVERSES)}, each with one argument, "
        "and must take the same things from env."
    )


def _readings(
    response: Node | None, env: Mapping[str, Any]
) -> dict[str, Callable[[Array], Array] | None]:
    assert response is not None
    node = _bare(response)
    readings: dict[str, Callable[[Array], Array] | None] = {_spelling(node): None}
    is_builtin = node.kind == "call" and node.value not in env
    if is_builtin and len(node.children) == 1 and _spelling(node).partition("(")[0] in _INVERSES:
        readings[_spelling(_bare(node.children[0]))] = _INVERSES[_spelling(node).partition("(")[0]]
    return readings


def _bare(node: Node) -> Node:
    is_wrapper = node.kind == "parentheses" or (node.kind == "call" and node.value == "I")
    return _bare(node.children[0]) if is_wrapper and len(node.children) == 1 else node


def _spelling(node: Node) -> str:
    """The same for `log(y)`, `np.log(y)` and `base::log(y)`."""
    if node.kind != "call":
        return node.text
    text = r_name(node.text)
    return (
        text.removeprefix("np.")
        if text.removeprefix("np.").partition("(")[0] in _INVERSES
        else text
    )
