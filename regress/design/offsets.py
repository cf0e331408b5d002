"""`offset=`, which becomes an `offset()` term so that nothing else needs to know of it."""

from typing import Any

from regress.data.block import OFFSET
from regress.data.sources import aligned, open_rows
from regress.data.table import Table
from regress.formula.parser import parse_expression
from regress.formula.syntax import quote_name
from regress.transforms.values import numbers


def with_offset(formula: str, data: Any, offset: Any) -> tuple[str, Any]:
    """The formula with the term added and, if the offset is values, the data with their column."""
    if offset is None:
        return formula, data
    rows = open_rows(data)
    if isinstance(offset, str):
        term = quote_name(offset) if offset in rows.names else parse_expression(offset).text
        return f"{formula} + offset({term})", rows.data if hasattr(data, "read_all") else data
    values = numbers(aligned("offset", offset, rows))
    assert isinstance(rows, Table)
    return f"{formula} + offset({OFFSET})", rows.with_results({OFFSET: values})
