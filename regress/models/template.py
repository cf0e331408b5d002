"""A model without data, which a comparison fits to its own training rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from regress.design.options import Options
from regress.errors import NotApplicableError
from regress.formula.terms import with_offset
from regress.models.estimator import Estimator
from regress.report.wrapping import wrap_each


@dataclass(frozen=True, repr=False, eq=False)
class Template:
    """What a model's function returns when it is given no data, for `compare` or `cross_validate`.

    Examples
    --------
    >>> ridge("price ~ .", penalty=0.5)
    ridge(formula = price ~ ., penalty = 0.5)
    """

    _formula: str
    _estimator: Estimator[Any]
    _options: Options
    _offset: str | None

    def _needs_fit(self, purpose: str) -> NotApplicableError:
        return NotApplicableError(
            f"{purpose} needs a fit, and {self!r} is a template, since it was given no data. "
            "Pass data=, or put the template in compare() or cross_validate()."
        )

    def __repr__(self) -> str:
        offset = f" + offset({self._offset})" if self._offset else ""
        call = self._estimator.call(with_offset(self._formula, offset), self._options)
        return "\n".join(wrap_each([call]))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(name) if name.startswith("_") else self._needs_fit(name)
