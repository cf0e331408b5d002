"""Two ways to solve a large, sparse, singular system: conjugate gradients and a factorisation.

The first is quick if the levels are well connected, and the second if they are not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from regress.arrays import Array

_REFINEMENTS = 3


def conjugate_gradients(
    times: Callable[[Array], Array],
    inverse_diagonal: Array,
    right: Array,
    start: Array,
    most_steps: int,
) -> tuple[Array, bool]:
    """The best solution found, and whether it is done: the scaled residual's norm is below one."""
    solution = best = start
    residual = right - times(start) if start.any() else right.copy()
    direction, last, least = np.zeros_like(start), 1.0, np.inf
    for _ in range(most_steps):
        scaled = inverse_diagonal * residual
        size = np.dot(residual, scaled)
        if size < least:
            best, least = solution, size
        # Rounding leaves a singular system slightly inconsistent. Once nothing else is left of
        # the residual, the steps chase that and the residual grows again.
        if size <= 1 or size > 1e12 * least:
            return best, True
        direction *= size / last
        direction += scaled
        image = times(direction)
        if not (curvature := np.dot(direction, image)) > 0:
            return best, True
        solution = solution + size / curvature * direction
        residual -= size / curvature * image
        last = size
    return best, False


def factorised(matrix: Any, is_free: Array, ridge: Array) -> Callable[[Array], Array]:
    """A solver that holds some unknowns at zero. The ridge covers any singularity that is left."""
    free = np.flatnonzero(is_free)
    part = matrix[free][:, free]
    shifted = scipy.sparse.csc_matrix(
        part + scipy.sparse.diags(ridge[free]) if ridge.any() else part
    )
    # A positive definite matrix needs no pivoting, which would spoil the sparse order.
    factors = scipy.sparse.linalg.splu(
        shifted, "COLAMD", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )

    def solve(right: Array) -> Array:
        solution = np.zeros_like(right)
        for _ in range(1 + _REFINEMENTS if ridge.any() else 1):
            solution[:, free] += factors.solve(right[:, free].T - part @ solution[:, free].T).T
        return solution

    return solve


def factor_size(matrix: Any) -> tuple[float, float]:
    """Rough bounds on the multiplications and the entries of a factorisation.

    Levels that meet very many others, as years do, are left until last and so add no fill. The
    rest are cheap if they can be put in a narrow band, or if they are nearly a forest.
    """
    size = matrix.shape[0]
    sparse = np.flatnonzero(np.diff(matrix.indptr) <= 10 * size**0.5)
    graph = scipy.sparse.csr_matrix(matrix[sparse][:, sparse] + scipy.sparse.identity(len(sparse)))
    widths = np.full(size, float(size - len(sparse) + 1))
    if not len(sparse):
        return size**3 / 3, size**2 / 2
    ranks = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    band = widths.copy()
    band[ranks] += ranks - np.minimum.reduceat(ranks[graph.indices], graph.indptr[:-1])
    # Chains and branches vanish without fill, and leave at most two levels for each cycle.
    components = scipy.sparse.csgraph.connected_components(graph, directed=False)[0]
    cycles = (graph.nnz - len(sparse)) // 2 - len(sparse) + components
    core = min(2 * cycles, size)
    widths[:core] += np.arange(core)
    return min((float(each @ each), float(each.sum())) for each in (band, widths))
