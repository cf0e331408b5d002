"""The frozen design of a model, and how it is learned from the training rows."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import SAMPLE_ROWS, WEIGHTS, Block
from regress.data.columns import Factor
from regress.data.passes import Plan, Result, ask, on_sample, through, together
from regress.design.census import Census, Scrutiny, Shape
from regress.design.coding import Levels
from regress.design.layout import Layout, code_terms
from regress.errors import DataError, FormulaError, did_you_mean, first_few, warn
from regress.formula.parser import parse_expression
from regress.formula.syntax import quote_name
from regress.formula.terms import Formula
from regress.transforms.contrasts import KINDS, Contrast, contrast_named
from regress.transforms.values import Basis, missing_in, numbers
from regress.transforms.variables import ModelFrame, Variables


@dataclass(frozen=True)
class Design:
    terms: Formula
    variables: Variables
    layout: Layout

    @staticmethod
    def of(terms: Formula, variables: Variables, shapes: dict[str, Shape]) -> "Design":
        """The design of `terms`, from variables and shapes that may serve other models too."""
        shapes = {label: shapes[label] for label in predictor_labels([terms])}
        return Design(
            terms, variables.only(terms.variables), Layout(code_terms(terms, shapes), shapes)
        )

    @cached_property
    def predictors(self) -> Variables:
        """The variables that a prediction needs."""
        return self.variables.only([*self.layout.shapes, *self.terms.offsets])

    @property
    def response_label(self) -> str:
        return self.terms.response.text if self.terms.response else ""

    def offset(self, frame: ModelFrame) -> Array | None:
        offsets = [numbers(frame.values[label]) for label in self.terms.offsets]
        return sum(offsets[1:], offsets[0]) if offsets else None

    def target(self, frame: ModelFrame) -> Array:
        """What least squares fits: the response less the offset."""
        offset, response = self.offset(frame), self.numeric_response(frame)
        return response if offset is None else response - offset

    def numeric_response(self, frame: ModelFrame) -> Array:
        label = self.response_label
        value = frame.values[label]
        if isinstance(value, Basis):
            raise FormulaError(f"{label} has several columns. Fit one response at a time.")
        if isinstance(value, Factor) and value.kind != "logical" and value.present():
            oddest_first = sorted(value.present(), key=lambda text: not text.strip("-.0123456789"))
            raise DataError(
                f"the response {label} must be numeric, but holds {first_few(oddest_first, 4)}. "
                "Convert it to numbers (see the decimal=, thousands= and na_values= options of "
                "pd.read_csv), or use glm() for two classes."
            )
        return numbers(value)


def predictor_labels(models: Iterable[Formula]) -> list[str]:
    return list(dict.fromkeys(label for terms in models for term in terms.terms for label in term))


def label_named(name: str, labels: Container[str]) -> str:
    """The label of a variable that is given as a column's name or as it was typed."""
    if name in labels:
        return name
    is_call = "(" in name and name.partition("(")[0].replace(".", "").isidentifier()
    return (
        parse_expression(name).text
        if is_call and quote_name(name) not in labels
        else quote_name(name)
    )


def learn_shapes(
    variables: Variables,
    labels: list[str],
    contrasts: Mapping[str, str],
    size: float,
    work: Callable[[dict[str, Shape]], Plan[Result]],
    scrutiny: Scrutiny = Scrutiny.FULL,
    without_contrasts: Collection[str] = (),
) -> Plan[tuple[dict[str, Shape], Census, Result]]:
    """Find the levels of the factors and do `work` with them; its blocks are frames.

    Levels are only known once every row is seen, but a sample nearly always has them all. So the
    work goes ahead with the sample's while they are counted, and is redone if they were wrong.
    `watched` names the variables in which the work would notice a missing value by itself.
    """
    count = partial(Census.of, labels)
    on_frames: Callable[[Plan[Any]], Plan[Any]] = partial(through, variables.frame)
    plans: dict[str, Plan[Any]] = {"census": ask(count, Census.merge)}
    guessed, first_pass = None, on_frames
    if size > 16 * SAMPLE_ROWS:
        sample = yield from through(variables.frame, on_sample(count))
        if sample.looks_whole():
            guessed = sample.frozen(_chosen(contrasts, sample))
            plans["work"] = _or_nothing(partial(work, guessed))
    found = yield from first_pass(together(plans))
    census: Census = found["census"]
    if not census.complete:
        raise (yield from no_rows_error([variables], census.dropped))
    if not census.weights.total:
        raise DataError("every weight is zero, so there is nothing to fit.")
    chosen = _chosen(contrasts, census)
    census.check(scrutiny, [*chosen, *without_contrasts])
    if census.dropped > census.complete and scrutiny is not Scrutiny.NONE:
        yield from warn_of_dropped_rows(
            [variables], census.dropped, census.dropped + census.complete
        )
    shapes = census.frozen(chosen)
    if found.get("work") is None or _level_names(guessed or {}) != _level_names(shapes):
        found["work"] = yield from on_frames(work(shapes))
    return shapes, census, found["work"]


def _or_nothing(work: Callable[[], Plan[Result]]) -> Plan[Result | None]:
    """What fails on a sample's levels, such as a baseline that it lacks, may work on them all."""
    try:
        return (yield from work())
    except (DataError, FormulaError):
        return None


def _level_names(shapes: dict[str, Shape]) -> list[tuple[str, ...]]:
    return [shape.names for shape in shapes.values() if isinstance(shape, Levels)]


def _chosen(contrasts: Mapping[str, str], census: Census) -> dict[str, Contrast]:
    factors, chosen = census.tallies(), {}
    for name, kind in contrasts.items():
        label = label_named(name, factors)
        if label not in factors:
            raise FormulaError(
                f"contrasts= names {name!r}, which is not a factor in the formula."
                + did_you_mean(name, factors)
            )
        if not isinstance(kind, str):
            raise TypeError(f"contrasts= takes the name of a coding: {', '.join(KINDS)}.")
        chosen[label] = contrast_named(kind)
    return chosen


def _gaps(variables: list[Variables], block: Block) -> dict[str, int]:
    values = {label: v for each in variables for label, v in each.evaluate(block).items()}
    if WEIGHTS in block.columns:
        values["the weight"] = block.columns[WEIGHTS]
    return {label: int(np.count_nonzero(missing_in(value))) for label, value in values.items()}


def _add(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    return {label: count + right[label] for label, count in left.items()}


def no_rows_error(variables: list[Variables], rows: int) -> Plan[DataError]:
    if not rows:
        return DataError("there are no rows to fit: the data is empty, or none passes the subset.")
    return DataError(
        f"there are no complete rows: of {rows:,}, {(yield from _worst_gaps(variables))}. "
        "Fill in the missing values, or do without those variables."
    )


def warn_of_dropped_rows(variables: list[Variables], dropped: int, rows: int) -> Plan[None]:
    causes = yield from _worst_gaps(variables)
    warn(f"{dropped:,} of the {rows:,} rows were dropped for missing values: {causes}.")


def _worst_gaps(variables: list[Variables]) -> Plan[str]:
    gaps = yield from ask(partial(_gaps, variables), _add)
    worst = sorted(filter(gaps.get, gaps), key=lambda label: -gaps[label])[:5]
    return ", ".join(f"{label} is missing in {gaps[label]:,}" for label in worst)
