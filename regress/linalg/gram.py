"""The products of long columns with one another, which is where a large fit spends its time."""

import math

import numpy as np

from regress.arrays import Array

MOST_THIN_COLUMNS = 128
_PANEL, _STRIP = 12, 512


def gram(columns: Array) -> Array:
    """`columns @ columns.T`.

    BLAS first copies large operands into a layout of its own, and for a few columns that takes
    longer than the arithmetic. It multiplies small ones where they lie. So the rows are cut into
    short strips and the columns into panels, and each call multiplies a whole stack of strips.
    """
    width, size = columns.shape
    whole = size - size % _STRIP
    if not (1 < width <= MOST_THIN_COLUMNS and whole > 2 * _STRIP):
        # Unlike `@`, np.dot releases the interpreter lock however small the result is.
        return np.asarray(np.dot(columns, columns.T) if columns.flags.forc else columns @ columns.T)
    strips = columns[:, :whole].reshape(width, -1, _STRIP).transpose(1, 0, 2)
    transposed, products = strips.transpose(0, 2, 1), np.empty((width, width))
    # A panel times its very own transpose would go to the copying routine, so the first column is
    # left out of the panels.
    products[0, 0] = np.dot(columns[0, :whole], columns[0, :whole])
    step = math.ceil((width - 1) / math.ceil((width - 1) / _PANEL))  # For panels of equal width.
    for start in range(1, width, step):
        stop = start + step
        panel = np.add.reduce(strips[:, start:stop] @ transposed[:, :, :stop])
        products[start:stop, :stop], products[:stop, start:stop] = panel, panel.T
    if whole < size:
        products += columns[:, whole:] @ columns[:, whole:].T
    return products
