"""`load`: from a saved file back to the right kind of fit."""

import os
from collections.abc import Mapping
from typing import Any

from regress.errors import DataError, checks_keywords
from regress.models import storage
from regress.models.glm.fit import Reweighting
from regress.models.linear import LeastSquares
from regress.models.penalised import Penalty

_METHODS: dict[str, Any] = {
    "lm": LeastSquares,
    "glm": Reweighting,
    "ridge": Penalty,
    "lasso": Penalty,
}


@checks_keywords
def load(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a fit that `save` wrote. `env` gives back any functions of your own that it used.

    >>> fit.save(folder / "fit.json")
    >>> load(folder / "fit.json").coef.equals(fit.coef)
    True
    """
    record = storage.read(path)
    storage.check_functions(record, env or {})
    try:
        method = _METHODS[record["model"]](**record["options"])
        spec, design = storage.restore(record, method, env or {})
        return method.restore(spec, design, record["dropped"], record["numbers"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {type(error).__name__}: {error}") from error
