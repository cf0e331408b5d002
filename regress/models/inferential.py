"""A fit with standard errors. Each of its tests and intervals reads the one covariance it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.design.covariance_choice import CovarianceChoice
from regress.design.layout import term_label
from regress.errors import check_choice, checks_keywords, first_few, warn
from regress.inference.covariance import Covariance, Sandwich
from regress.inference.estimates import Estimates
from regress.inference.hypotheses import HypothesisTest, joint_test
from regress.models.fit import Fit
from regress.models.prediction import check_level


class InferentialFit(Fit, ABC):
    _cluster_kind = "HC0"  # The kind of covariance that `cluster` alone stands for.
    _own_covariance: Covariance | None = None  # If that is robust, once it has been found.

    @abstractmethod
    def _classical_estimates(self) -> Estimates: ...

    @abstractmethod
    def _sandwich(self, kind: str) -> Sandwich: ...

    @property
    def se(self) -> Any:
        """The standard errors of the coefficients, laid out as `coef` is.

        Examples
        --------
        >>> round(float(fit.se["livingArea"]), 2)
        2.76
        """
        return self._like_coef(self._estimates().se)

    @property
    def p_values(self) -> Any:
        """The p-values of the tests that each coefficient is zero, laid out as `coef` is.

        Examples
        --------
        >>> f"{fit.p_values['heatingelectric']:.0e}"
        '1e-04'
        """
        return self._like_coef(self._estimates().statistics()["p.value"])

    @checks_keywords
    def vcov(self, type: str | None = None, cluster: Any = None) -> pd.DataFrame:
        """Estimate the covariance of the coefficients.

        Parameters
        ----------
        type : {"classical", "HC0", "HC1", "HC2", "HC3", "NW"}, optional
            As `vcov` in `lm`. By default, and without `cluster`, it is the fit's own.
        cluster : str, list of two, or array, optional
            A column, or a label for each row. Rows with the same label may have correlated errors.
            By itself it means HC1, or HC0 for `glm`.

        Returns
        -------
        DataFrame
            A row and a column for each coefficient, with NaN for an aliased one.

        Examples
        --------
        >>> round(float(fit.vcov("HC3").loc["livingArea", "livingArea"] ** 0.5), 2)
        3.61
        """
        estimates = self._estimates(type, cluster)
        is_own = estimates.names is self._design.layout.names  # Classes have longer names.
        names = self._names if is_own else pd.Index(estimates.names)
        return pd.DataFrame(estimates.vcov, index=names.view(), columns=names.view(), copy=False)

    @checks_keywords
    def confint(
        self,
        level: float = 0.95,
        vcov: str | None = None,
        cluster: Any = None,
        *,
        method: str | None = None,
    ) -> pd.DataFrame:
        """Find confidence intervals. As in R, a `glm`'s classical ones profile the likelihood.

        Parameters
        ----------
        level : float, default 0.95
            The coverage.
        vcov, cluster : optional
            Another covariance than the fit's own, as for `vcov()`.
        method : "wald", optional
            The estimate plus or minus a multiple of its standard error, even for a `glm`.

        Returns
        -------
        DataFrame
            A row for each coefficient, with its lower and its upper bound.

        Examples
        --------
        >>> fit.confint().loc["livingArea"].round(1).to_dict()
        {'2.5 %': 105.8, '97.5 %': 116.6}
        """
        check_level(level)
        check_choice("method", method, (None, "wald"))
        estimates = self._estimates(vcov, cluster)
        is_wald = method or estimates.description
        bounds = estimates.intervals(level) if is_wald else self._classical_intervals(level)
        return estimates.table_of_bounds(bounds, level)

    def test(self, *hypotheses: str) -> HypothesisTest:
        """Test some restrictions on the coefficients together, by Wald's method.

        Parameters
        ----------
        *hypotheses : str
            Each is an equation such as "a = b" or "a / b = 2", or the name of a term, all of whose
            coefficients are then zero. It may use `+ - * / ^`, `exp`, `log`, `sqrt` and `plogis`.
            An awkward name goes in backticks.

        Returns
        -------
        HypothesisTest
            With `statistic`, `df`, `p_value` and `estimates`.

        Examples
        --------
        >>> round(fit.test("heatingelectric = `heatinghot water/steam`").p_value, 2)
        0.65
        """
        is_list = len(hypotheses) == 1 and isinstance(hypotheses[0], list | tuple)
        return joint_test(self._estimates(), self._terms, hypotheses[0] if is_list else hypotheses)

    @property
    def _terms(self) -> dict[str, Sequence[int]]:
        """The positions of each term's coefficients, of which each class may have a set."""
        layout = self._design.layout
        starts = range(0, self._shown_coefficients.size, layout.width or 1)
        return {
            term_label(term): [start + at for start in starts for at in span]
            for term, span in layout.spans.items()
        }

    def _like_coef(self, values: Array) -> Any:
        return pd.Series(values, index=self._names.view(), copy=False)

    def _estimates(self, kind: str | None = None, cluster: Any = None) -> Estimates:
        """The coefficients with the fit's own covariance, or with another that is asked for."""
        choice = self._choice(kind, cluster)
        is_own = choice is self._data.options.covariance
        if not choice.is_robust:
            return self._classical_estimates()
        if is_own:
            self._settle_covariance()
        robust = self._own_covariance if is_own and self._own_covariance else self._robust(choice)
        plain = self._unscaled_estimates()
        found = robust.applied_to(plain)
        if lost := [name for name, is_lost in zip(plain.names, found.is_lost) if is_lost]:
            warn(
                f"the robust variance of {first_few(lost)} is only rounding error, and is given "
                "as NaN. The residuals that it rests on are zero, or cancel within every cluster."
            )
        elif robust.exact_rows:
            warn(
                f"{robust.exact_rows:,} of the rows have leverage 1, as one alone in its level "
                "has, so the robust errors of the coefficients that rest on them are too small."
            )
        return found

    def _unscaled_estimates(self) -> Estimates:
        """The classical estimates, before any dispersion is estimated."""
        return self._classical_estimates()

    def _choice(self, kind: str | None, cluster: Any) -> CovarianceChoice:
        own = self._data.options.covariance
        is_own = cluster is None and (kind is None or kind == own.kind == "NW")
        return own if is_own else CovarianceChoice.of(kind, cluster)

    def _robust(self, choice: CovarianceChoice) -> Covariance:
        data, kind = self._data.with_rows_checked("a robust covariance"), self._kind_of(choice)
        return self._sandwich(kind).covariance(data, choice._replace(kind=kind))

    def _kind_of(self, choice: CovarianceChoice) -> str:
        return choice.kind or self._cluster_kind

    def _for_passes(self) -> Self:
        """A copy without the rows, whose methods a pass can take to the workers."""
        return self._with_data(replace(self._data, rows=None))

    def _forget_covariance(self) -> None:
        self._own_covariance = None

    def _settle_covariance(self) -> None:
        choice = self._data.options.covariance
        if choice.is_robust and self._own_covariance is None:
            self._own_covariance = self._robust(choice)
            vars(self).pop("_detached", None)

    def _classical_intervals(self, level: float) -> Array:
        return self._classical_estimates().intervals(level)

    def _coefficient_statistics(self) -> dict[str, Array]:
        return self._estimates().statistics()

    def _table_rows(self) -> dict[str, float | str]:
        return {"Std. errors": self._estimates().description or "classical"}

    def _covariance_numbers(self) -> dict[str, Any]:
        if self._data.rows is not None:
            self._settle_covariance()
        return {"robust": self._own_covariance and self._own_covariance._asdict()}

    def _with_saved_covariance(self, numbers: dict[str, Any]) -> Self:
        if saved := numbers.get("robust"):
            self._own_covariance = Covariance(**saved)._replace(root=np.array(saved["root"]))
        return self
