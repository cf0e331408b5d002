"""`model_matrix`: the one place where the whole matrix is built."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regress.data.block import Block
from regress.data.sources import in_memory, open_rows
from regress.design.options import Options
from regress.design.prepare import prepare
from regress.errors import checks_keywords
from regress.formula.parser import formula_text
from regress.formula.terms import expand


@checks_keywords
def model_matrix(
    formula: Any,
    data: Any,
    *,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
) -> pd.DataFrame:
    """Build the columns that a formula stands for, as R's `model.matrix` does.

    Parameters
    ----------
    formula, data, contrasts, env, missing, time, unit
        As for `lm`, except that the formula needs no response and the data must be in memory.

    Returns
    -------
    DataFrame
        The complete rows, under the data's index, with R's column names.

    Examples
    --------
    >>> model_matrix("~ age + new", houses).head(2)
       (Intercept)   age  newNo
    0          1.0  42.0    1.0
    1          1.0   0.0    1.0
    """
    table = in_memory(open_rows(data), "model_matrix()", "Pass a part that fits in memory.")
    parsed = expand(formula_text(formula), table.names_for_dot).with_advice_given()
    options = Options.of(contrasts=contrasts, env=env, missing=missing, time=time, unit=unit)
    prepared = prepare([parsed], options.apply(table), options)
    layout, table = prepared.design.layout, prepared.complete_table("model_matrix()")
    columns = np.empty((layout.width, table.size))

    def fill(block: Block) -> None:
        frame = prepared.design.variables.known_complete(block)
        columns[:, block.start : block.start + block.size] = layout.matrix(frame).to_array()

    table.map(fill, layout.width)
    return pd.DataFrame(columns.T, index=table.index, columns=layout.names, copy=False)
