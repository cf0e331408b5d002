"""How the levels of a factor become columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.columns import Factor, code_type
from regress.errors import DataError, first_few
from regress.transforms.contrasts import CONSTANT, INDICATORS, Contrast

_MOST_POLYNOMIAL_LEVELS = 95


class Coding(NamedTuple):
    """The columns for a factor: indicators of some levels, or else the rows of a matrix."""

    suffixes: list[str]
    indicated: Array | None
    matrix: Any = None  # A SciPy sparse array.


@dataclass(frozen=True)
class Levels:
    """A factor's frozen levels. One more code, `len(names)`, stands for any unseen level."""

    names: tuple[str, ...]
    shares: list[float]
    contrast: Contrast

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def codes(self, factor: Factor) -> Array:
        if factor.levels == self.names:
            return factor.codes
        return factor.codes_in(self.positions, len(self.names))

    def may_be_unseen(self, factor: Factor) -> bool:
        return factor.levels != self.names and not self.positions.keys() >= set(factor.levels)

    def width(self, full: bool) -> int:
        """How many columns the factor has, found without building them."""
        count = len(self.names)
        if self.contrast.kind == INDICATORS and not full:
            return count - len(self.contrast.baselines(self.names))
        return (
            count
            if full or self.contrast.kind == CONSTANT
            else min(count - 1, self.contrast.how_many or count)
        )

    def coding(self, full: bool) -> Coding:
        count = len(self.names)
        kind, _, how_many, level_count = self.contrast
        if level_count not in (None, count):
            raise DataError(
                f"these contrasts are for {level_count} levels, but the rows used have {count}: "
                f"{first_few(self.names)}."
            )
        if full or kind == CONSTANT:
            return Coding(list(self.names), np.arange(count, dtype=code_type(count)))
        if kind in ("treatment", "sas", INDICATORS) or count == 1:
            skipped = {0} if count == 1 else self.contrast.baselines(self.names)
            kept = [at for at in range(count) if at not in skipped][:how_many]
            suffixes = [str(at + 1) if level_count else self.names[at] for at in kept]
            return Coding(suffixes, np.array(kept, code_type(count)))
        from scipy import sparse

        width = self.width(full)
        matrix = sparse.csr_array(
            _polynomial(count)[:, :width] if kind == "poly" else _classical(kind, count, width)
        )
        orders = range(1, matrix.shape[1] + 1)
        if kind == "poly":
            return Coding([f".{' LQC'[n]}" if n < 4 else f"^{n}" for n in orders], None, matrix)
        return Coding([str(order) for order in orders], None, matrix)

    def dense(self, coding: Coding, codes: Array, any_unseen: bool) -> Array:
        """A row for each of the coding's columns, a column for each code."""
        if coding.indicated is None:
            rows = coding.matrix.toarray()
            return np.vstack([rows, self.shares @ rows]).T.take(codes, axis=1)
        columns: Array = coding.indicated[:, None] == codes
        if any_unseen:
            average = np.take(self.shares, coding.indicated)[:, None]
            return np.where(codes == len(self.names), average, columns)
        return columns

    def sparse(self, coding: Coding) -> Any:
        """A row for each code, a column for each of the coding's columns."""
        from scipy import sparse

        rows = coding.matrix
        if coding.indicated is not None:
            places = coding.indicated, np.arange(len(coding.indicated))
            rows = (np.ones(len(coding.indicated)), places)
        known = sparse.csr_array(rows, shape=(len(self.names), len(coding.suffixes)))
        average = sparse.csr_array((np.array(self.shares) @ known)[None])
        return sparse.vstack([known, average], format="csr")


# What a variable contributes to a term: a factor's levels, or a suffix for each numeric column.
Shape = Levels | tuple[str, ...]


def _classical(kind: str, count: int, width: int) -> Any:
    """The first columns of the sum or Helmert contrasts, without building the later ones."""
    from formulaic.transforms.contrasts import HelmertContrasts, SumContrasts
    from scipy import sparse

    # These columns involve only one more level than there are of them: the next, or the last.
    levels = np.append(np.arange(width), count - 1 if kind == "sum" else width)
    contrasts = SumContrasts() if kind == "sum" else HelmertContrasts()
    small = sparse.coo_array(contrasts.get_coding_matrix(range(width + 1), sparse=kind == "sum"))
    return sparse.coo_array((small.data, (levels[small.row], small.col)), shape=(count, width))


def _polynomial(count: int) -> Array:
    """Polynomials orthonormal on equally spaced points, as eigenvectors of their recurrence.

    Running the recurrence itself, as formulaic does, drifts by thirty levels.
    """
    if count > _MOST_POLYNOMIAL_LEVELS:
        raise DataError(
            f"an ordered factor may have at most {_MOST_POLYNOMIAL_LEVELS} levels, not {count}. "
            "Make it unordered, or write C(x, treatment)."
        )
    k = np.arange(1.0, count)
    off_diagonal = k * np.sqrt((count**2 - k**2) / (4 * k**2 - 1))
    vectors = np.linalg.eigh(np.diag(off_diagonal, -1))[1]
    polynomials: Array = (vectors * np.sign(vectors[0]))[1:].T
    # The odd ones vanish at the middle level; rounding there could hide an aliased column.
    polynomials[abs(polynomials) < 1e-15] = 0
    return polynomials
