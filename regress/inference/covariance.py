"""Covariances that allow for unequal variances, clusters and time, as R's sandwich has them.

A model supplies the scores of its rows and the bread, which is a root of its classical covariance.
Everything is summed in the basis in which the bread is the identity, where nothing is
ill-conditioned.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import ROW
from regress.data.passes import add_each, ask
from regress.data.sources import in_memory
from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.inference.clusters import Clusters
from regress.inference.estimates import Estimates
from regress.inference.influence import WorkingRows
from regress.linalg.gram import gram
from regress.linalg.triangle import column_norms
from regress.transforms.variables import ModelFrame

# The power of 1 - leverage by which these kinds divide a residual.
_POWERS = {"HC2": 0.5, "HC3": 1.0}
_NEAR_ZERO = 1e-10


class Covariance(NamedTuple):
    root: Array
    # A standard error is only rounding error if it is below this share of the one from the bread.
    noise: float
    scale: float
    clusters: int | None
    description: str
    exact_rows: int = 0  # Those of leverage 1, whose variance the residuals cannot show.

    def applied_to(self, plain: Estimates) -> Estimates:
        """The same coefficients under this covariance. That of `plain` must be the bread's."""
        df = plain.df if self.clusters is None else self.clusters - 1
        return plain._replace(
            cov_root=self.root,
            scale=self.scale,
            df=df if plain.uses_f else math.inf,
            description=self.description,
            bread=plain.cov_root,
            noise=self.noise,
        )


@dataclass(frozen=True)
class Sandwich:
    bread: Array  # A row for each coefficient, and a column for each that is not aliased.
    # It makes the working matrix orthonormal. It is the bread itself, unless there are instruments.
    basis: Array
    working: Callable[[ModelFrame], WorkingRows]
    size: int
    df: int  # The residual degrees of freedom.
    typical_variance: float  # Of a weighted residual, which shows what counts as rounding error.
    own_columns: int | None = None  # If only the first columns of the basis add to the leverage.

    def covariance(self, data: ModelData, choice: CovarianceChoice) -> Covariance:
        if self.df <= 0:
            raise DataError(
                "robust errors need residual degrees of freedom, and this fit has none."
            )
        if choice.kind == "NW":
            return self._over_time(data, choice.lags)
        if choice.clusters:
            return self._clustered(data, choice)
        products = partial(self._row_products, _POWERS.get(str(choice.kind), 0))
        meat, total, exact_rows = data.run(ask(products, add_each))
        scale = self.size / self.df if choice.kind == "HC1" else 1
        return Covariance(*self._root(meat, total), scale, None, str(choice.kind), int(exact_rows))

    def _clustered(self, data: ModelData, choice: CovarianceChoice) -> Covariance:
        choice.refuse_marks()
        clusters = Clusters.of(data, choice.clusters)
        if power := _POWERS.get(str(choice.kind), 0):
            in_memory(data.training_rows(), f"clustered {choice.kind}", 'Use "HC1".')
            *sums, total = self._inflated_sums(clusters, power)
        else:
            sums = clusters.sums(self._counted_scores)
            total = sums[0].sum(axis=1)
        counts = [each.shape[1] for each in sums]
        if min(counts) < 2:
            raise DataError("clustered errors need at least two clusters.")
        factors, df = self._corrections(clusters, counts)
        # With two ways, the rows that share both clusters would otherwise count twice.
        meat = sum(
            sign * gram(each) * (1 if power else factor)
            for sign, each, factor in zip([1, 1, -1], sums, factors)
        )
        names = [each if isinstance(each, str) else "the given groups" for each in choice.clusters]
        shown = " and ".join(f"{name} ({count:,} clusters)" for name, count in zip(names, counts))
        scale = (self.size - 1) / df if choice.kind == "HC1" else 1
        values = np.linalg.eigvalsh(meat) if len(sums) > 1 else np.zeros(0)
        if values.min(initial=0) < -_NEAR_ZERO * values.max(initial=0):
            meat = self._without_negative_variances(np.asarray(meat))
            shown += ", made positive"
        root, noise = self._root(np.asarray(meat), total)
        return Covariance(root, noise, scale, min(counts), f"{choice.kind}, clustered by {shown}")

    def _corrections(self, clusters: Clusters, counts: list[int]) -> tuple[list[float], int]:
        """The allowance for few clusters of each kind, and the degrees of freedom that HC1 uses."""
        return [count / (count - 1) for count in counts], self.df

    def _rows(self, frame: ModelFrame) -> WorkingRows:
        return self.working(frame)

    def _over_time(self, data: ModelData, lags: int | None) -> Covariance:
        if data.options.timing is None:
            raise DataError('vcov="NW" needs time=, and unit= if there are several series.')
        lags = math.floor(4 * (self.size / 100) ** (2 / 9) + 1e-9) if lags is None else lags
        rows = in_memory(data.training_rows(), 'vcov="NW"', "Collect the rows, or cluster them.")
        table = (data.design.variables.timing or data.options.timing).attach(rows)
        assert table.timeline is not None
        plan = ask(
            lambda frame: [(frame.carried(ROW), self._counted_scores(frame)[1:])], list.__add__
        )
        positions, scores = (np.hstack(each) for each in zip(*replace(data, rows=table).run(plan)))
        if (found := table.timeline.gaps(positions, lags + 1)) is None:
            raise DataError('vcov="NW" needs a time, and any unit, in every row that is used.')
        order, gaps = found
        meat = _bartlett_products(scores[:, order], np.cumsum(gaps), lags)
        root, noise = self._root(meat, scores.sum(axis=1))
        description = f"Newey-West, {lags} {'lag' if lags == 1 else 'lags'}"
        return Covariance(root, noise, self.size / self.df, clusters=None, description=description)

    def _root(self, meat: Array, total: Array) -> tuple[Array, float]:
        """The root of the covariance, and its noise, which is zero if no direction is so small."""
        values, vectors = np.linalg.eigh(meat)
        sizes = np.sqrt(np.maximum(values, 0))
        # At an exact solution the scores add up to zero, so their total shows how inexact they are.
        largest = sizes.max(initial=math.sqrt(self.typical_variance))
        noise = float(3 * np.linalg.norm(total) + 1e-7 * largest)
        return self.bread @ (vectors * sizes), noise if (sizes < noise).any() else 0.0

    def _without_negative_variances(self, meat: Array) -> Array:
        """Two ways of clustering can give some. R zeroes those of the coefficients' covariance.

        That loses every digit if their units differ hugely, and then the meat's are zeroed.
        """
        kept = self.bread[self.bread.any(axis=1)]
        norms = column_norms(kept.T)
        if len(kept) != len(meat) or norms.max() > 1e6 * norms.min():
            return meat
        values, vectors = np.linalg.eigh(kept @ meat @ kept.T)
        root = np.linalg.solve(kept, vectors * np.sqrt(np.maximum(values, 0)))
        return np.asarray(root @ root.T)

    def _counted_scores(self, frame: ModelFrame) -> Array:
        rows = self._rows(frame)
        scores = np.empty((1 + self.bread.shape[1], frame.size))
        scores[0] = rows.weights > 0
        np.multiply(rows.matrix.times(self.basis), rows.weights * rows.residuals, out=scores[1:])
        return scores

    def _row_products(self, power: float, frame: ModelFrame) -> tuple[Array, Array, int]:
        """The products of the rows' scores, their plain total, and the rows of leverage 1."""
        rows, rank = self._rows(frame), self.bread.shape[1]
        products, total, exact_rows = np.zeros((rank, rank)), np.zeros(rank), 0
        for strip, basis in rows.matrix.times_in_strips(self.basis):
            scores = rows.weights[strip] * rows.residuals[strip]
            total += np.dot(basis, scores)
            own = basis[: self.own_columns]
            free = 1 - np.einsum("ij,ij->j", own, own) * rows.weights[strip]
            if rows.absorbed_leverage is not None:
                free -= rows.absorbed_leverage[strip]
            exact_rows += int(np.count_nonzero(abs(free) < _NEAR_ZERO))
            if power and exact_rows:
                raise DataError(
                    "HC2 and HC3 are undefined here, because a row has leverage 1 (see "
                    'influence()). Use "HC1", or merge the levels that have a single row.'
                )
            basis *= scores / free**power if power else scores
            products += gram(basis)
        return products, total, exact_rows

    def _inflated_sums(self, clusters: Clusters, power: float) -> list[Array]:
        """Each cluster's score with its allowance for leverage, and the total without that."""
        data, keys = clusters.data, clusters.keys

        def rows_of(frame: ModelFrame) -> list[tuple[Array, Array, Array]]:
            """The cluster, orthonormal row and residual of each row that has weight."""
            rows, (codes,) = self._rows(frame), keys(frame)
            roots = np.sqrt(rows.weights)
            basis, used = rows.matrix.times(self.basis) * roots, roots > 0
            return [(codes[used], basis[:, used], (roots * rows.residuals)[used])]

        codes, basis, residuals = map(np.hstack, zip(*data.run(ask(rows_of, list.__add__))))
        order, scores = np.argsort(codes, kind="stable"), []
        for members in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            own = basis[:, members]
            leverages, vectors = np.linalg.eigh(own @ own.T)
            # A direction that the cluster alone determines has no residual to inflate.
            inflation = np.where(1 - leverages > _NEAR_ZERO, 1 - leverages, np.inf) ** -power
            scores.append(vectors @ (inflation * (vectors.T @ (own @ residuals[members]))))
        return [np.transpose(scores), basis @ residuals]


def _bartlett_products(scores: Array, times: Array, lags: int) -> Array:
    """The products of all pairs of scores, weighted by 1 - (their distance in time) / (lags + 1).

    That weight is the share of the windows of lags + 1 periods around one that also hold the other.
    So the answer comes from the sums in each window, however many lags there are.
    """
    width, step = lags + 1, min(int(times[-1]) + 1, 2**14)
    products = np.zeros((len(scores), len(scores)))
    for start in range(0, int(times[-1]) + 1, step):
        rows = slice(*np.searchsorted(times, [start, start + step + lags]))
        running = np.zeros((len(scores), step + width))
        running[:, times[rows] - start + 1] = scores[:, rows]
        np.cumsum(running, axis=1, out=running)
        windows = running[:, width:] - running[:, :-width]
        products += gram(windows)
    return products / width
