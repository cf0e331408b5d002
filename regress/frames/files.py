"""Streams read in this process: an Arrow dataset and a polars LazyFrame."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pandas as pd

from regress.errors import DataError
from regress.frames.stream import Reading, Stream
from regress.frames.table import Table
from regress.frames.threads import fold_in_threads

CHUNK_ROWS = 2**17


class _LocalStream(Stream):
    @abstractmethod
    def chunks(self) -> Generator[Any]:
        """At least one frame of the needed columns, cut at the same rows each time."""

    def fold_chunks(
        self, read: Callable[[int, Any], Reading], merge: Callable[..., Reading]
    ) -> Any:
        self._glanced = None
        with closing(self.chunks()) as chunks:
            return fold_in_threads(lambda chunk: read(*chunk), merge, enumerate(chunks), None)

    def first_answer(self, look: Callable[[int, Any], tuple[bool, Any]]) -> Any:
        if self._glanced and self._glanced[0] == self.needed:
            content, answer = look(*self._glanced[1:])
            if content:
                return answer
        with closing(self.chunks()) as chunks:
            for number, chunk in enumerate(chunks):
                content, answer = look(number, chunk)
                if content:
                    self._glanced = self.needed, number, chunk
                    break
        return answer


class ArrowStream(_LocalStream):
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset, dataset.schema.names)

    def chunks(self) -> Generator[Any]:
        """A row group at a time: a scan of the whole dataset runs ahead, and cannot be stopped."""
        import pyarrow as pa
        import pyarrow.dataset as ds

        schema = self.data.schema
        # A filtered dataset has no public way to its files.
        options = {"filter": self.data._scan_options.get("filter"), "batch_size": CHUNK_ROWS}
        unbuffered = ds.ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=2**20
        )
        yield schema.empty_table().select(self.needed)
        with reading(pa.ArrowException, OSError):
            for fragment in self.data._get_fragments(options["filter"]):
                self._check_schema(fragment)
                is_parquet = isinstance(fragment, ds.ParquetFileFragment)
                options["fragment_scan_options"] = unbuffered if is_parquet else None
                for piece in fragment.split_by_row_group() if is_parquet else [fragment]:
                    yield from piece.to_batches(schema=schema, columns=self.needed, **options)

    def _check_schema(self, fragment: Any) -> None:
        """Arrow fills a column that a file lacks with nulls, which would drop that file's rows."""
        import pyarrow.dataset as ds

        stored = fragment.physical_schema
        for name in set(self.needed) - set(ds.get_partition_keys(fragment.partition_expression)):
            wanted = self.data.schema.field(name).type
            found = stored.field(name).type if name in stored.names else "absent"
            if _family(found) not in (_family(wanted), "null"):
                raise DataError(
                    f"the schema differs between files: column {name!r} is {wanted} in the "
                    f"dataset but {found} in {getattr(fragment, 'path', 'one part')}. "
                    "Rewrite that file, or leave it out."
                )

    def map_lazily(self, work: Callable[[Table], pd.DataFrame], names: list[str]) -> Any:
        import pyarrow as pa

        schema = pa.schema([(name, pa.float64()) for name in names])
        batches = (
            pa.RecordBatch.from_pandas(work(Table(chunk)), schema, preserve_index=False)
            for chunk in self.chunks()
            if len(chunk)
        )
        return pa.RecordBatchReader.from_batches(schema, batches)


class PolarsStream(_LocalStream):
    def __init__(self, frame: Any) -> None:
        import polars as pl

        with reading(pl.exceptions.PolarsError, OSError):
            super().__init__(frame, frame.collect_schema().names())

    def chunks(self) -> Generator[Any]:
        import polars as pl

        selected = self.data.select(pl.selectors.by_name(self.needed))
        with reading(pl.exceptions.PolarsError, OSError):
            yield pl.DataFrame(schema=selected.collect_schema())
            yield from selected.collect_batches(chunk_size=CHUNK_ROWS, maintain_order=True)

    def map_lazily(self, work: Callable[[Table], pd.DataFrame], names: list[str]) -> Any:
        import polars as pl

        def convert(chunk: Any) -> Any:
            result = work(Table(chunk))
            return pl.DataFrame({n: result[n].to_numpy() for n in names}, nan_to_null=True)

        return self.data.select(pl.selectors.by_name(self.needed)).map_batches(
            convert,
            schema=dict.fromkeys(names, pl.Float64),
            predicate_pushdown=False,
            projection_pushdown=False,
            streamable=True,
        )


def _family(stored: Any) -> str:
    """Types of one family convert into each other exactly, or else Arrow raises an error."""
    name = str(stored)
    if "string" in name:
        return "text"
    is_number = name.startswith(("int", "uint", "float", "double", "halffloat", "decimal"))
    return "number" if is_number else name.partition("[")[0]


@contextmanager
def reading(*errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise DataError(
            "the source could not be read in full; a file may be corrupt, or its schema may "
            f"differ from the others'. The reader said: {error}"
        ) from error
