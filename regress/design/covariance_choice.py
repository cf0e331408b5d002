"""`vcov=`, `cluster=` and `lags=`: which covariance a fit's tests and intervals are to use."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.errors import DataError, check_choice
from regress.limits import MAX_LAGS

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "NW")


class CovarianceChoice(NamedTuple):
    kind: str | None = None  # With clusters, None stands for the kind that is usual for the model.
    clusters: tuple[Any, ...] = ()  # Each is a column's name, or a label for each row.
    lags: int | None = None

    @staticmethod
    def of(vcov: Any, cluster: Any, lags: Any = None) -> "CovarianceChoice":
        if not isinstance(vcov, str | None):
            raise TypeError('name the kind of covariance, as in "HC1"; a matrix is not accepted.')
        if vcov is not None:
            check_choice("the type of covariance", vcov, KINDS)
        if lags is not None and not (isinstance(lags, int | np.integer) and 0 <= lags <= MAX_LAGS):
            raise ValueError(f"lags must be a whole number from 0 to {MAX_LAGS:,}; got {lags!r}.")
        kind = "NW" if vcov is None and lags is not None else vcov
        if lags is not None and kind != "NW":
            raise ValueError('lags= belongs to vcov="NW".')
        if cluster is not None and kind in ("classical", "NW"):
            raise ValueError(f'cluster= goes with "HC0" to "HC3", and not with "{kind}".')
        clusters = _as_clusters(cluster)
        if len(clusters) > 1 and kind in ("HC2", "HC3"):
            raise ValueError('clusters in two ways take "HC0" or "HC1".')
        return CovarianceChoice(kind, clusters, None if lags is None else int(lags))

    @property
    def is_robust(self) -> bool:
        return bool(self.clusters) or self.kind not in (None, "classical")

    @property
    def columns(self) -> list[str]:
        return [each for each in self.clusters if isinstance(each, str)]

    def without_values(self) -> "CovarianceChoice":
        """For a file or other rows: a label for each row leaves only a mark that it was given."""
        return self._replace(
            clusters=tuple(c if isinstance(c, str) else None for c in self.clusters)
        )

    def refuse_marks(self) -> None:
        if any(each is None for each in self.clusters):
            raise DataError(
                "the labels given as cluster cannot be matched to these rows. Put them in a "
                "column, and pass its name as cluster."
            )

    def arguments(self) -> list[str]:
        names = [each if isinstance(each, str) else "<values>" for each in self.clusters]
        shown = {
            "vcov": self.kind and self.is_robust and f'"{self.kind}"',
            "cluster": " + ".join(names),
            "lags": self.lags is not None and str(self.lags),
        }
        return [f"{name} = {text}" for name, text in shown.items() if text]


CLASSICAL = CovarianceChoice()


def _as_clusters(cluster: Any) -> tuple[Any, ...]:
    if cluster is None:
        return ()
    if isinstance(cluster, str) and cluster.startswith("~"):
        cluster = [name.strip() for name in cluster[1:].split("+")]
    if isinstance(cluster, pd.DataFrame):
        cluster = [values for _, values in cluster.items()]
    # No fit has so few rows that a short list could be their labels.
    is_several = isinstance(cluster, list | tuple) and len(cluster) <= 3
    is_several = is_several and all(isinstance(c, str) or np.ndim(c) == 1 for c in cluster)
    if is_several and not 1 <= len(cluster) <= 2:
        raise ValueError("cluster takes one column, or a list of two.")
    return tuple(
        each.copy() if hasattr(each, "copy") else copy.copy(each)
        for each in (cluster if is_several else [cluster])
    )
