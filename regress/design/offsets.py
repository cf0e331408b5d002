"""`offset=`, which becomes an `offset()` term so that nothing else needs to know of it."""

from collections.abc import Container
from typing import Any

from regress.data.block import OFFSET
from regress.data.sources import aligned, open_rows
from regress.data.table import Table
from regress.formula.parser import parse_expression
from regress.formula.syntax import quote_name
from regress.transforms.values import numbers


def offset_term(offset: Any, data: Any) -> tuple[str, Any]:
    """The text to end a formula with, and the data, which gains a column if values were given."""
    if offset is None:
        return "", data
    rows = open_rows(data)
    if isinstance(offset, str):
        return term_for(offset, rows.names), rows.data
    values = numbers(aligned("offset", offset, rows))
    assert isinstance(rows, Table)
    return f" + offset({OFFSET})", rows.with_results({OFFSET: values})


def term_for(offset: str, columns: Container[str]) -> str:
    term = quote_name(offset) if offset in columns else parse_expression(offset).text
    return f" + offset({term})"
