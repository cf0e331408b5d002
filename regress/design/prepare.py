"""`prepare`: the one place where a design is learned from training rows."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from regress.data.block import Rows
from regress.data.parts import NO_FOLDS, Folds
from regress.data.passes import on_sample, through
from regress.design.absorbed import check_effects, learn_effects, without_effects
from regress.design.checks import check_complete_rows, check_levels, warn_of_trends
from regress.design.counts import Counts
from regress.design.design import Design
from regress.design.kept_frame import is_worth_keeping, with_frame_kept
from regress.design.model_data import FirstPass, ModelData
from regress.design.options import Options
from regress.design.sampled_levels import count_with_first_pass
from regress.errors import DataError, FormulaError
from regress.formula.terms import Formula
from regress.transforms.lag_reach import refuse_present_response
from regress.transforms.variables import ModelFrame, Variables

_MOST_KEPT_NUMBERS = 2**21


def prepare(
    formulas: Sequence[Formula],
    rows: Rows,
    options: Options,
    *,
    first_pass: FirstPass | None = None,
    folds: Folds = NO_FOLDS,
    check_columns: bool = True,
    frozen: Variables | None = None,
    drops_rows: bool = True,
    takes_bars: bool = False,
) -> ModelData:
    """Learn the design of some formulas that share a response, usually just one.

    `rows` have been through `options.apply`, and have been assigned to any `folds`. An
    estimator's `first_pass` may be run while they are counted. `check_columns` is off in a refit to
    some of the rows that were already checked. `frozen` variables keep the statistics they have.
    Unless it `drops_rows`, the levels are those of every row, complete or not.
    """
    formula, rows = formulas[0], without_effects(rows)
    if formula.has_bars and not takes_bars:
        raise bars_refused(formula.text)

    # The statistics inside the variables, such as a mean or the knots of a spline, come first.
    variables = frozen or bind_variables(formulas, rows, options)
    rows = variables.select(rows, variables.columns())
    variables = frozen or rows.run(variables.learned())
    response = formula.response_label
    if response and variables.looks_back:
        refuse_present_response(variables, response)

    # The levels of the factors come next, and they settle the columns.
    predictors = dict.fromkeys(label for each in formulas for label in each.predictor_labels)

    def model_data(counts: Counts) -> ModelData:
        shapes = counts.shapes(options.chosen_contrasts(counts.factors))
        design = Design.of(formulas, variables, shapes)
        return ModelData(design, options, counts.rows, rows, counts.factors.get(response), folds)

    count = partial(Counts.of, variables, [*predictors, response] if response else list(predictors))
    first_pass = None if formula.effects else first_pass
    to_frame = variables.frame if drops_rows else variables.known_complete
    frame: ModelFrame | None = None
    finished: dict[FirstPass, Any] = {}
    if drops_rows and is_worth_keeping(rows):
        frame = rows.run(on_sample(to_frame))  # So small a table is its own sample.
        counts = count(frame)
    else:
        counting = count_with_first_pass(count, model_data, first_pass, rows.size_hint())
        counts, finished = rows.run(through(to_frame, counting))
    _check_counts(counts, predictors, variables, rows, check_columns)
    data = model_data(counts)
    if frame is not None and frame.size * data.design.layout.work_width <= _MOST_KEPT_NUMBERS:
        rows = with_frame_kept(rows, data.design.variables, frame)
    data = replace(data, rows=rows, finished=finished)
    if check_columns:
        warn_of_trends(data.design.layout, counts.factors, options.chosen_contrasts(counts.factors))
    if not formula.effects:
        return data

    # The levels of any absorbed effects come last, since they have no columns.
    width = data.design.with_instruments.width
    effects, rows = learn_effects(formula, variables, rows, counts.rows, width)
    if check_columns:
        check_effects(formula, effects)
    return replace(data, design=replace(data.design, effects=effects), rows=rows)


def _check_counts(
    counts: Counts,
    predictors: Container[str],
    variables: Variables,
    rows: Rows,
    check_columns: bool,
) -> None:
    """Data with nothing to fit is refused even if its columns are not to be checked."""
    complete, dropped = counts.rows.complete, counts.rows.dropped
    if check_columns or not complete:
        check_complete_rows(complete, complete + dropped, [variables], rows)
    if not counts.rows.weighted:
        raise DataError("every weight is zero, so there is nothing to fit.")
    if check_columns:
        for label, levels in counts.factors.items():
            if label in predictors:
                check_levels(label, levels)


def bars_refused(formula: str) -> FormulaError:
    return FormulaError(
        f"{formula.strip()} has a bar, which only lm() takes: absorbing effects and using "
        "instruments are exact only in least squares without a penalty. Here, add a factor as an "
        "ordinary term, with '+'. For a logical or, write I(a | b)."
    )


def bind_variables(formulas: Sequence[Formula], rows: Rows, options: Options) -> Variables:
    """Look up every name in the formulas, even in a term that they remove."""
    bind = partial(Variables.bind, columns=rows.names, env=options.env, timing=options.timing)
    bind([node for each in formulas for node in each.removed])  # This is only for its errors.
    nodes = {label: node for each in formulas for label, node in each.variables.items()}
    variables = bind(nodes.values())
    is_filled = options.missing == "impute"
    return variables.with_gaps_filled(formulas[0]) if is_filled else variables
