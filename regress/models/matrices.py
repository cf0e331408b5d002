"""`model_matrix`: the one place where the whole matrix is built."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block
from regress.data.passes import Plan, together
from regress.data.sources import in_memory, open_rows
from regress.design.design import Design, learn_shapes, predictor_labels
from regress.errors import checks_keywords, warn
from regress.formula.terms import expand
from regress.models.linear import LeastSquares
from regress.models.shared import learn_variables
from regress.models.spec import Spec


@checks_keywords
def model_matrix(
    formula: Any,
    data: Any,
    *,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The columns that a formula stands for, on the complete rows, as R's `model.matrix`.

    >>> model_matrix("~ age + new", houses).head(2)
       (Intercept)   age  newNo
    0          1.0  42.0    1.0
    1          1.0   0.0    1.0
    """
    spec = Spec.of(formula, LeastSquares(), contrasts=contrasts, env=env)
    table = in_memory(open_rows(data), "model_matrix()", "Pass a part that fits in memory.")
    terms = expand(spec.formula, table.names_for_dot)
    for advice in terms.advice:
        warn(advice)
    variables, table = learn_variables(spec, [terms], table)
    labels = predictor_labels([terms])
    plan: Plan[Any] = learn_shapes(
        variables, labels, contrasts or {}, table.size, lambda shapes: together({})
    )
    shapes, census, _ = table.run(plan)
    layout = Design.of(terms, variables, shapes).layout
    table = table.where(variables.complete) if census.dropped else table
    columns = np.empty((layout.width, table.size))

    def fill(block: Block) -> None:
        matrix: Array = layout.matrix(variables.frame(block)).to_array()
        columns[:, block.start : block.start + block.size] = matrix

    table.map(fill, layout.width)
    return pd.DataFrame(columns.T, index=table.index, columns=layout.names, copy=False)
