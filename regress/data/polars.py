"""A polars LazyFrame, run by polars' streaming engine."""

from __future__ import annotations

import itertools
import re
from collections.abc import Generator
from typing import TYPE_CHECKING

import numpy as np

from regress.arrays import Array
from regress.data.export import result_column
from regress.data.stream import CHUNK_ROWS, Stream, TableWork, reading
from regress.data.table import Table

if TYPE_CHECKING:
    import polars as pl

# Older releases end a stream at a bad file without an error, which would fit part of the data.
_OLDEST_POLARS = (1, 37)
_NUMBERS_IN_A_SLICE, _MOST_FILES = 6 * 2**20, 200


class PolarsStream(Stream):
    def __init__(self, frame: pl.LazyFrame) -> None:
        import polars as pl

        if tuple(map(int, pl.__version__.split(".")[:2])) < _OLDEST_POLARS:
            oldest = ".".join(map(str, _OLDEST_POLARS))
            raise ImportError(
                f"a LazyFrame needs polars {oldest} or later, and this is {pl.__version__}. "
                f'Run pip install "polars>={oldest}", or pass the frame\'s .collect().'
            )
        with reading(pl.exceptions.PolarsError, OSError):
            super().__init__(frame, frame.collect_schema().names())

    def chunks(self) -> Generator[pl.DataFrame]:
        import polars as pl

        selected = self._needed_columns()
        with reading(pl.exceptions.PolarsError, OSError):
            yield pl.DataFrame(schema=selected.collect_schema())
            if not _is_plain_scan(selected):
                yield from selected.collect_batches(chunk_size=CHUNK_ROWS, maintain_order=True)
                return
            # Left to itself, polars reads a gigabyte ahead of a slower consumer.
            step = max(_NUMBERS_IN_A_SLICE // len(self.needed) // CHUNK_ROWS, 1) * CHUNK_ROWS
            for start in itertools.count(0, step):
                rows = selected.slice(start, step).collect()
                yield from rows.iter_slices(CHUNK_ROWS)
                if rows.height < step:
                    return
                del rows

    def map_lazily(
        self, work: TableWork, names: list[str], keep_columns: bool, labels: Array | None = None
    ) -> pl.LazyFrame:
        import polars as pl

        source = self.data if keep_columns else self._needed_columns()
        types = source.collect_schema() if keep_columns else {}
        kept = {name: dtype for name, dtype in types.items() if name not in names}

        def attach(chunk: pl.DataFrame) -> pl.DataFrame:
            results = zip(names, work(Table(chunk)))
            numbers = [result_column("polars", each, labels).alias(name) for name, each in results]
            return pl.DataFrame([*map(chunk.get_column, kept), *numbers])

        # A later filter or selection must not run first: it may name the new columns, or leave
        # out those that `work` reads.
        return source.map_batches(
            attach,
            schema=kept | dict.fromkeys(names, result_column("polars", np.zeros(0), labels).dtype),
            predicate_pushdown=False,
            projection_pushdown=False,
            streamable=True,
        )

    def _needed_columns(self) -> pl.LazyFrame:
        import polars as pl

        return self.data.select(pl.selectors.by_name(self.needed))


def _is_plain_scan(frame: pl.LazyFrame) -> bool:
    """Whether polars can go straight to a slice of the rows. Either way, they are the same rows.

    To find a slice it opens each file before it, so they must be local and not very many.
    """
    plan = frame.slice(1, 1).explain()
    others = re.search(r"(\d+) other sources", plan)
    is_costly = "SELECTION" in plan or "://" in plan or (others and int(others[1]) >= _MOST_FILES)
    return plan.startswith("Parquet SCAN") and not is_costly
