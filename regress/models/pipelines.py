"""How weights reach a scikit-learn estimator, inside any pipelines and searches.

This module subclasses scikit-learn's `Pipeline`, so importing it needs that optional library.
"""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline


class WeightedPipeline(Pipeline):
    """It takes weights under their usual name, since only then does a search score by them too."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        name, last = self.steps[-1]
        if sample_weight is not None:
            params[f"{name}__{weights_argument(last) or 'sample_weight'}"] = sample_weight
        return super().fit(X, y, **params)


def fit_with_weights(model: Any, x: Any, y: Any, weights: Any) -> None:
    if not _is_routed():
        for name, inner in model.get_params().items():
            if type(inner) is Pipeline:
                model.set_params(**{name: WeightedPipeline(**inner.get_params(deep=False))})
    model.fit(x, y, **{str(weights_argument(model)): weights})


def weights_argument(model: Any) -> str | None:
    """The keyword that takes weights, or None if they would reach no estimator that does."""
    if model == "passthrough":  # A search will put a model in its place.
        return "sample_weight"
    parameters = inspect.signature(model.fit).parameters
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        inner = weights_argument(last)
        is_plain = _is_routed() or "sample_weight" in parameters
        return inner and ("sample_weight" if is_plain else f"{name}__{inner}")
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        return None
    wrapped = [getattr(model, name, None) for name in ("estimator", "regressor")]
    wrapped += [each for _, each in getattr(model, "estimators", [])]
    found = [weights_argument(each) for each in wrapped if hasattr(each, "fit")]
    wraps_a_default = hasattr(model, "estimator") or hasattr(model, "regressor")
    return "sample_weight" if (all(found) if found else wraps_a_default) else None


def _is_routed() -> bool:
    return bool(get_config()["enable_metadata_routing"])
