"""Joining frames that were split beforehand, so that a held-out row's lags can reach the past."""

import numpy as np
import pandas as pd

from regress.data.block import PART, Rows
from regress.data.sources import in_memory
from regress.data.table import Table
from regress.data.user_data import check_column
from regress.design.time_parts import refuse_leak
from regress.selection.common_rows import CommonRows


def joined(sources: list[Rows], common: CommonRows) -> Rows:
    """One table, with a timeline and a column of parts."""
    assert common.timing is not None
    tables = [in_memory(rows, "a lag", "Collect the columns that you need.") for rows in sources]
    texts = [
        text for text in (common.options.weights, common.options.subset) if isinstance(text, str)
    ]
    in_options = [name for name in tables[0].names if any(name in text for text in texts)]
    names = list(dict.fromkeys([*common.columns, *common.timing.columns]))
    for table in tables:
        for name in names:
            check_column(name, table.names)
    names += [n for n in in_options if n not in names and all(n in t.names for t in tables)]
    frames = [table.to_pandas(names) for table in tables]
    whole = pd.concat(frames)
    for name, stored in zip(names, frames[0].dtypes):
        # pandas gives up the order of the levels if the frames declare different ones.
        if isinstance(stored, pd.CategoricalDtype) and whole[name].dtype != stored:
            levels = list(dict.fromkeys([*stored.categories, *whole[name].dropna().unique()]))
            whole[name] = pd.Categorical(whole[name], levels, stored.ordered)
    parts = np.repeat(np.arange(len(tables), dtype=np.int8), [table.size for table in tables])
    table = common.timing.attach(Table(whole))
    if table.timeline and not table.timeline.is_rising(parts):
        refuse_leak(common.lags_of_response)
    return table.select(common.columns).with_values(PART, parts)
