"""Cholesky's factor and its inverse, when most columns are the dummies of one large factor.

Dummies never overlap, so their block D of X'X is diagonal. Once the few columns before them, and
some of the dummies, have been eliminated, what is left of that block is D - U'MU. Here U is the
factor's part of the triangle's first rows, and M is small. Keeping it in that form makes the work
grow with the square of the levels, and not with their cube.
"""

import numpy as np
import scipy

from regress.arrays import Array
from regress.linalg.triangle import invert

FEWEST_LEVELS, MOST_COLUMNS_BEFORE = 200, 64
_PANEL = 48


def factorise_around(products: Array, block: slice) -> tuple[Array, Array] | None:
    """The triangle and its inverse, or None unless the block is diagonal and all is definite."""
    start, stop, size = block.start, block.stop, len(products)
    if np.count_nonzero(products[block, block]) != stop - start:
        return None
    root, inverse = np.zeros((size, size), order="F"), np.zeros((size, size), order="F")
    before = slice(start)
    if not _factorise_panel(products[before, before], before, root, inverse):
        return None
    root[before, start:] = inverse[before, before].T @ products[before, start:]

    # Each finished row of the triangle, within the block, is a row of `mixes` times U.
    shared, mixes, middle = root[before], np.zeros((stop, start)), np.eye(start)
    mixes[before] = middle
    carried = inverse[:stop, before].copy()  # The finished part of the inverse, times `mixes`.
    for first in range(start, stop, _PANEL):
        panel = slice(first, min(first + _PANEL, stop))
        own = shared[:, panel]
        root[start:first, panel] = mixes[start:first] @ own
        if not _factorise_panel(
            products[panel, panel] - own.T @ middle @ own, panel, root, inverse
        ):
            return None
        solved = own @ inverse[panel, panel]
        inverse[:first, panel] = -carried[:first] @ solved
        mixes[panel] = -solved.T @ middle
        middle = middle + mixes[panel].T @ mixes[panel]
        carried[: panel.stop] += inverse[: panel.stop, panel] @ mixes[panel]

    done, after = slice(stop), slice(stop, size)
    left_over = products[block, after] - shared[:, block].T @ shared[:, after]
    root[block, after] = inverse[block, block].T @ left_over
    left_over = products[after, after] - root[done, after].T @ root[done, after]
    if not _factorise_panel(left_over, after, root, inverse):
        return None
    inverse[done, after] = -inverse[done, done] @ (root[done, after] @ inverse[after, after])
    return root, inverse


def _factorise_panel(products: Array, panel: slice, root: Array, inverse: Array) -> bool:
    if not len(products):
        return True
    factor, failed = scipy.linalg.lapack.dpotrf(products, clean=True)
    if not failed:
        root[panel, panel], inverse[panel, panel] = factor, invert(factor)
    return not failed
