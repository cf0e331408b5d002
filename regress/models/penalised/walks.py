"""Going down a path of penalties on few rows, where the columns are what takes the time."""

from functools import partial, reduce

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, run_plan, through
from regress.linalg.coordinate_descent import RUN, count_optimal, widened_working_set
from regress.linalg.standardise import Scales
from regress.models.penalised.descent import Descent
from regress.models.penalised.rows import Piece


def walk(descent: Descent, null: Array, penalties: Array, tolerance: float) -> Plan[Array]:
    """A column of coefficients for each penalty. `null` are those whose slopes are zero."""
    found = np.zeros((len(null), len(penalties)))
    found[:, 0] = null
    if len(descent.scales.varying) <= max(descent.dimensions.size, 100):
        yield from _fill(descent, found, penalties, 0, tolerance)
    elif descent.alpha:
        yield from _fill_screened(descent, found, penalties, tolerance)
    else:
        yield from _fill_among_rows(descent, found, penalties, tolerance)
    return found


def _fill(
    descent: Descent, found: Array, penalties: Array, start: int, tolerance: float
) -> Plan[None]:
    """Fill in the columns of `found` from `start`, each from a guess that goes on from the last."""
    curvature = None
    for at in range(start, len(penalties)):
        guess = guesses(found[:, : max(at, 1)], penalties[: at + 1], at)
        plan = descent.descend(guess, penalties[at : at + 1], curvature, tolerance)
        found[:, at : at + 1], curvature = yield from plan


def _fill_screened(
    descent: Descent, found: Array, penalties: Array, tolerance: float
) -> Plan[None]:
    """Solve a run of penalties among the likeliest columns, and keep those that hold for all."""
    (varying, units, deviations), done, working = descent.scales, 0, np.arange(0)
    scores = (yield from descent.standardised_scores(found[:, :1]))[:, 0]
    while done < len(penalties):
        stop, working = min(done + RUN, len(penalties)), widened_working_set(working, scores)
        columns = np.append(0, 1 + varying[working])
        among = descent.on_columns(
            Scales(np.arange(len(working)), units[working], deviations[working])
        )
        own = found[columns, :stop]
        plan = _fill(among, own, penalties[:stop], done, tolerance)
        yield from through(partial(Piece.with_columns, columns=columns), plan)
        found[columns, done:stop] = own[:, done:]
        all_scores = yield from descent.standardised_scores(found[:, done:stop])
        count, is_whole = count_optimal(all_scores, descent.alpha * penalties[done:stop], working)
        last = count - 1 if is_whole else count
        scores, done = all_scores[:, last], done + count
        if is_whole:
            working = np.flatnonzero(found[1 + varying, max(done - 2, 0) : done].any(axis=1))


def _fill_among_rows(
    descent: Descent, found: Array, penalties: Array, tolerance: float
) -> Plan[None]:
    """Ridge slopes are a combination of the rows, so they are sought in a basis of those."""
    varying, units, _ = descent.scales
    pieces = yield from ask(lambda piece: [piece], list.__add__)
    columns = [
        piece.with_columns(1 + varying).matrix.stacked() / units[:, None] for piece in pieces
    ]
    x = np.hstack(columns)
    squares, vectors = np.linalg.eigh(np.dot(x.T, x))
    is_real = squares > 1e-13 * squares[-1]
    basis, ones = np.dot(x, vectors[:, is_real] / np.sqrt(squares[is_real])), np.ones(is_real.sum())
    pieces = [piece.with_values(np.dot(basis.T, own)) for piece, own in zip(pieces, columns)]
    own = np.pad(found[:1], ((0, len(ones)), (0, 0)))
    plan = _fill(
        descent.on_columns(Scales(np.arange(len(ones)), ones, ones)), own, penalties, 0, tolerance
    )
    run_plan(plan, lambda request: reduce(request.merge or np.add, map(request.summarise, pieces)))
    found[0], found[1 + varying] = own[0], np.dot(basis, own[1:]) / units[:, None]


def guesses(found: Array, penalties: Array, start: int) -> Array:
    """For the penalties from `start` on, a straight line through the last two columns found."""
    last, later = found[:, -1:], penalties[start:]
    if start < 2:
        return last.repeat(len(later), axis=1)
    spans = (later - penalties[start - 1]) / (penalties[start - 1] - penalties[start - 2])
    line = last + (last - found[:, -2:-1]) * np.minimum(spans, np.arange(1, len(later) + 1))
    return np.where(line * last > 0, line, 0)
