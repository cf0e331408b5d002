"""The frozen design of a model: everything needed to turn any rows into its model matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.columns import Factor, as_factor
from regress.design.absorbed import AbsorbedEffect
from regress.design.coding import Shape
from regress.design.layout import CodedTerm, Layout, code_terms, term_label
from regress.design.matrix import Matrix
from regress.errors import DataError, FormulaError, did_you_mean, first_few
from regress.formula.terms import Formula
from regress.transforms.values import Basis, column, numbers
from regress.transforms.variables import ModelFrame, Variables

_MOST_PRINTED = 20


@dataclass(frozen=True)
class Design:
    formula: Formula
    variables: Variables
    layout: Layout
    with_instruments: Layout  # The same columns, followed by those of any instruments.
    effects: Sequence[AbsorbedEffect] = ()

    @staticmethod
    def of(formulas: Sequence[Formula], variables: Variables, shapes: dict[str, Shape]) -> "Design":
        """The design with every column of these formulas, which share a response and offsets."""
        # The intercept goes first, whichever formula has it.
        terms: dict[frozenset[tuple[str, bool]], CodedTerm] = {}
        for formula in sorted(formulas, key=lambda formula: not formula.intercept):
            for term in code_terms(formula, shapes):
                terms.setdefault(frozenset(term), term)
        layout = with_instruments = _layout(list(terms.values()), shapes)
        if (first := formulas[0]).endogenous:
            # These go last, so that one which the others span is itself the one that is aliased.
            in_order = sorted(layout.spans, key=lambda term: tuple(dict(term)) in first.endogenous)
            layout = _layout(in_order, shapes)
            exogenous = sorted([*first.exogenous, *first.instruments], key=len)
            first_stage = code_terms(first._replace(terms=exogenous), shapes)
            instruments = [term for term in first_stage if tuple(dict(term)) in first.instruments]
            with_instruments = _layout([*layout.spans, *instruments], shapes)
        variables = variables.only(label for formula in formulas for label in formula.variables)
        return Design(first, variables, layout, with_instruments)

    def only(self, formula: Formula) -> "Design":
        """The design of a formula whose variables are among this one's."""
        design = Design.of([formula], self.variables, self.with_instruments.shapes)
        return replace(design, effects=self.effects)

    def columns_of(self, formula: Formula) -> list[int]:
        return self.layout.columns_of(code_terms(formula, self.layout.shapes))

    @property
    def has_intercept(self) -> bool:
        return () in self.layout.spans

    @property
    def names_less_intercept(self) -> list[str]:
        return self.layout.names[self.has_intercept :]

    @property
    def long_terms(self) -> dict[str, range]:
        """The columns of each term that holds a column of vectors and is too long to print."""
        variables = self.variables
        vectors = {name for name, (kind, *_) in variables.schema.items() if kind == "vectors"}
        return {
            term_label(term): span
            for term, span in self.layout.spans.items()
            if len(span) > _MOST_PRINTED
            and any(vectors & set(variables.expressions[label].columns()) for label, _ in term)
        }

    @cached_property
    def predictors(self) -> Variables:
        """The variables of the terms and the offsets."""
        return self.variables.only([*self.layout.shapes, *self.formula.offsets])

    @cached_property
    def for_prediction(self) -> Variables:
        """Those and the variables of any absorbed effects. A prediction needs no instruments."""
        if not self.effects:
            return self.predictors
        return self.variables.only([*self.predictors.expressions, *self.formula.effect_labels])

    @property
    def effect_sizes(self) -> list[int]:
        """The number of levels of each absorbed effect."""
        return [len(effect.levels) for effect in self.effects]

    @cached_property
    def absorbed_columns(self) -> list[str]:
        return self.variables.only(self.formula.effect_labels).needed

    @property
    def endogenous_columns(self) -> list[int]:
        endogenous, spans = self.formula.endogenous, self.layout.spans
        return [at for term in spans if tuple(dict(term)) in endogenous for at in spans[term]]

    def all_columns(self, frame: ModelFrame) -> Matrix:
        """[X y], or [X Z y] if there are instruments."""
        return self.with_instruments.matrix(frame).beside(self.response_less_offset(frame))

    def encode(self, frame: ModelFrame, refuse_unseen: bool = False) -> tuple[Matrix, Array | None]:
        """The model matrix of new rows and, if some have a level that training lacked, which."""
        codes, unseen = self.layout.codes(frame), None
        for label, levels in self.layout.levels.items():
            given = as_factor(column(frame.values[label]))
            if levels.may_be_unseen(given) and (rows := codes[label] == len(levels.names)).any():
                if refuse_unseen:
                    raise _unseen_level(label, given[rows].present(), levels.names)
                unseen = rows if unseen is None else unseen | rows
        return self.layout.matrix(frame, codes), unseen

    def offset(self, frame: ModelFrame) -> Array | float:
        offsets = [numbers(frame.values[label]) for label in self.formula.offsets]
        return sum(offsets[1:], offsets[0]) if offsets else 0.0

    def linear_predictor(self, frame: ModelFrame, matrix: Matrix, coefficients: Array) -> Array:
        product = matrix.times(coefficients)
        return product + self.offset(frame) if self.formula.offsets else product

    def response(self, frame: ModelFrame) -> Array:
        label = self.formula.response_label
        value = frame.values[label]
        if isinstance(value, Basis):
            raise FormulaError(f"{label} has several columns. Fit one response at a time.")
        if isinstance(value, Factor) and value.kind != "logical" and value.present():
            oddest_first = sorted(value.present(), key=lambda text: not text.strip("-.0123456789"))
            raise DataError(
                f"the response {label} must be numeric, but holds {first_few(oddest_first, 4)}. "
                "Convert it to numbers (see the decimal=, thousands= and na_values= options of "
                "pd.read_csv), or model its classes: with glm() for two, multinom() for more, or "
                'family="binomial" or "multinomial" in a penalised model or a comparison.'
            )
        return numbers(value)

    def response_and_weights(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        return self.response(frame), frame.weights

    def response_less_offset(self, frame: ModelFrame) -> Array:
        response = self.response(frame)
        return response - self.offset(frame) if self.formula.offsets else response


def _layout(terms: list[CodedTerm], shapes: dict[str, Shape]) -> Layout:
    return Layout(terms, {label: shapes[label] for term in terms for label, _ in term})


def _unseen_level(label: str, new: list[str], known: Sequence[str]) -> DataError:
    return DataError(
        f"{label} has {first_few(new)}, which the training data did not; it had "
        f"{first_few(known, 8)}.{did_you_mean(new[0], known[:1000])} To go on, pass "
        'new_levels="average" or new_levels="missing".'
    )
