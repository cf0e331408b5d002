"""An Arrow dataset, read a file or a row group at a time."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.arrow_schema import DatasetSchema, may_round, schemas_differ, with_types
from regress.data.export import result_column
from regress.data.stream import CHUNK_ROWS, Stream, TableWork, reading
from regress.data.table import Table

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.dataset as ds


class _Part(NamedTuple):
    """A file or a table in memory, and the filter on its rows."""

    fragment: ds.Fragment
    filter: ds.Expression


class ArrowStream(Stream):
    def __init__(self, dataset: ds.Dataset) -> None:
        super().__init__(dataset, dataset.schema.names)

    def chunks(self) -> Generator[pa.Table | pa.RecordBatch]:
        schema, batches = self._scan(self.needed)
        yield schema.empty_table().select(self.needed)
        yield from batches

    def map_lazily(
        self, work: TableWork, names: list[str], keep_columns: bool, labels: Array | None = None
    ) -> pa.RecordBatchReader:
        import pyarrow as pa

        source, batches = self._scan(self.data.schema.names if keep_columns else self.needed)
        kept = [field for field in source if keep_columns and field.name not in names]
        result_type = result_column("pyarrow", np.zeros(0), labels).type
        schema = pa.schema(
            [*kept, *(pa.field(name, result_type) for name in names)],
            metadata=source.metadata if keep_columns else None,
        )

        def attach(batch: pa.RecordBatch) -> pa.RecordBatch:
            numbers = [result_column("pyarrow", each, labels) for each in work(Table(batch))]
            columns = [batch[field.name] for field in kept]
            return pa.RecordBatch.from_arrays([*columns, *numbers], schema=schema)

        return pa.RecordBatchReader.from_batches(schema, map(attach, filter(len, batches)))

    def _scan(self, names: list[str]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """The dataset's schema with these columns wide enough for every file, and their rows."""
        import pyarrow as pa

        with reading(pa.ArrowException, OSError):
            declared, parts = DatasetSchema(self.data, names), _parts_of(self.data)
            if parts is None:
                return self.data.schema, _scan_whole(self.data, declared, names)
            wider = declared.wider_types(part.fragment for part in parts)
        schema = with_types(self.data.schema, wider)
        return schema, (batch for part in parts for batch in _scan_part(part, schema, names))


def _parts_of(dataset: ds.Dataset) -> list[_Part] | None:
    """The files that may hold rows, or None if pyarrow does not tell."""
    import pyarrow.dataset as ds

    try:
        fragments = dataset.get_fragments()
    except ValueError:
        # A filtered dataset hides its files, but a union of it shows them with their filters.
        if not hasattr(ds, "FilteredDataset"):
            return None
        fragments = ds.dataset([dataset]).get_fragments()
    parts = []
    for fragment in fragments:
        condition = ds.scalar(True)
        while hasattr(fragment, "filter_expression"):
            fragment, condition = fragment.fragment, condition & fragment.filter_expression
        parts.append(_Part(fragment, condition))
    return parts


def _scan_part(part: _Part, schema: pa.Schema, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Parquet is read a row group at a time, because a scan reads ahead and cannot be stopped."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    fragment = part.fragment
    wanted = pa.schema(map(schema.field, names), schema.metadata)
    with reading(pa.ArrowException, OSError):
        # A scan refuses to round a large integer to a float, so that is done afterwards.
        integers = _integers_to_convert(fragment, wanted)
        is_parquet = isinstance(fragment, ds.ParquetFileFragment)
        for piece in fragment.split_by_row_group() if is_parquet else [fragment]:
            for batch in piece.to_batches(
                schema=with_types(schema, integers),
                columns=names,
                filter=part.filter,
                batch_size=CHUNK_ROWS,
            ):
                yield batch.cast(wanted, safe=False) if integers else batch


def _integers_to_convert(fragment: ds.Fragment, wanted: pa.Schema) -> dict[str, pa.DataType]:
    """The columns that are stored as integers and wanted as float64, with their stored types."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    # The types of a text file are only a guess from its first lines.
    if isinstance(getattr(fragment, "format", None), ds.CsvFileFormat | ds.JsonFileFormat):
        return {}
    floats = {field.name for field in wanted if field.type == pa.float64()}
    return {
        field.name: field.type
        for field in fragment.physical_schema
        if field.name in floats and pa.types.is_integer(field.type)
    }


def _scan_whole(
    dataset: ds.Dataset, declared: DatasetSchema, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """One scan in the dataset's own types, for a filter that cannot be taken file by file."""
    import pyarrow as pa

    def scan(columns: list[str]) -> Iterator[ds.TaggedRecordBatch]:
        # With threads or reading ahead, Arrow would fill memory faster than it is emptied. The
        # price is that it reads to the end even when the scan is abandoned.
        scanner = dataset.scanner(
            columns=columns,
            batch_size=CHUNK_ROWS,
            batch_readahead=0,
            fragment_readahead=0,
            use_threads=False,
        )
        yield from scanner.scan_batches()

    def refuse_wider(fragment: ds.Fragment, has_failed: bool) -> None:
        for name in declared.wider_types([fragment]):
            wanted = dataset.schema.field(name).type
            if has_failed or may_round(wanted):
                advice = "Give the dataset a schema with the wider type, or upgrade pyarrow."
                raise schemas_differ(name, wanted, fragment, advice)

    with reading(pa.ArrowException, OSError):
        try:
            for batch, fragment in scan(names):
                refuse_wider(fragment, has_failed=False)
                yield batch
        except pa.ArrowException:
            # Arrow's message for a failed conversion names neither the column nor the file.
            with suppress(pa.ArrowException):
                for _, fragment in scan([]):
                    refuse_wider(fragment, has_failed=True)
            raise
