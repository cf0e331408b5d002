"""The types in which the files of an Arrow dataset are read.

Unless it is given a schema, Arrow takes the first file's and forces the other files into it. It
rounds their numbers and fills the columns that they lack with nulls, both without a word.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from regress.data.extensions import pandas_type
from regress.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.dataset as ds


class DatasetSchema:
    """A dataset's schema, and how much of it was only taken from the first file."""

    def __init__(self, dataset: ds.Dataset, names: list[str]) -> None:
        declared = _types(dataset.schema)
        first_file, partition_names = _first_file(dataset)
        # A schema that differs from the first file's can only be the user's own.
        self.is_own = any(
            declared.get(name) != first_file.get(name)
            for name in {*declared, *first_file} - partition_names
        )
        self.pandas_types = {
            field.name: found
            for field in dataset.schema
            if field.name in names and (found := pandas_type(field))
        }
        # The user's types stand, but one that merely repeats the first file's may be widened.
        self.inferred = {
            name: declared[name] for name in names if declared[name] == first_file.get(name)
        }

    def wider_types(self, fragments: Iterable[ds.Fragment]) -> dict[str, pa.DataType]:
        """For each column that needs one, a type that holds the values of all these files."""
        import pyarrow.dataset as ds

        common = dict(self.inferred)
        for fragment in fragments:
            stored = _types(fragment.physical_schema)
            for name in self.pandas_types.keys() & stored.keys():
                if pandas_type(fragment.physical_schema.field(name)) != self.pandas_types[name]:
                    raise DataError(f"the periods or intervals in {name!r} differ between files.")
                stored[name] = common.get(name)  # Arrow may show one type under two names.
            partition_keys = ds.get_partition_keys(fragment.partition_expression)
            for name, so_far in common.items():
                if name in partition_keys or stored.get(name) == so_far:
                    continue
                if name in stored and _is_csv(fragment) and _kind(so_far) == "text":
                    continue  # Any column of a CSV file is text, even one that looks like numbers.
                both = _common_type(so_far, stored[name]) if name in stored else None
                if both is not None:
                    common[name] = both
                elif not self.is_own:
                    advice = "Rewrite that file, or leave it out."
                    raise schemas_differ(name, so_far, fragment, advice)
        return {name: wider for name, wider in common.items() if wider != self.inferred[name]}


def with_types(schema: pa.Schema, types: Mapping[str, pa.DataType]) -> pa.Schema:
    import pyarrow as pa

    fields = [field.with_type(types.get(field.name, field.type)) for field in schema]
    return pa.schema(fields, schema.metadata)


def schemas_differ(name: str, wanted: pa.DataType, fragment: ds.Fragment, advice: str) -> DataError:
    found = _types(fragment.physical_schema).get(name, "absent")
    return DataError(
        f"the schema differs between files: column {name!r} is {_spelled(wanted)} in the dataset "
        f"but {_spelled(found)} in {getattr(fragment, 'path', 'one part')}. {advice}"
    )


def may_round(wanted: pa.DataType) -> bool:
    """Whether Arrow may round a value to fit this type; for the others it raises an error."""
    return any(word in str(wanted) for word in ("float", "decimal"))


def _first_file(dataset: ds.Dataset) -> tuple[dict[str, pa.DataType], set[str]]:
    """The types in a dataset's first file, and the columns that come from its path instead."""
    import pyarrow.dataset as ds

    if isinstance(dataset, ds.UnionDataset) and dataset.children:
        return _first_file(dataset.children[0])
    if hasattr(dataset, "child"):  # A filtered part of a union.
        return _first_file(dataset.child)
    if not isinstance(dataset, ds.FileSystemDataset):
        return _types(dataset.schema), set()
    partition_names = set(dataset.partitioning.schema.names if dataset.partitioning else [])
    try:
        first = next(dataset.get_fragments(), None)
    except ValueError:  # A filtered dataset gives only the paths of its files.
        fragments = (dataset.format.make_fragment(p, dataset.filesystem) for p in dataset.files)
        first = next(fragments, None)
    if first is None:
        return _types(dataset.schema), set()
    partition_names.update(ds.get_partition_keys(first.partition_expression))
    return _types(first.physical_schema), partition_names


def _common_type(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """A type that holds the values of both, or None if they are of different kinds."""
    import pyarrow as pa

    if left == right or pa.types.is_null(right):
        return left
    if pa.types.is_null(left):
        return right
    kind = _kind(left)
    if kind != _kind(right):
        return None
    if pa.types.is_integer(left) and pa.types.is_integer(right):
        return pa.from_numpy_dtype(
            np.promote_types(left.to_pandas_dtype(), right.to_pandas_dtype())
        )
    if kind == "number" and not (pa.types.is_decimal(left) and pa.types.is_decimal(right)):
        return pa.float64()
    if kind == "zoned time":  # The zone says only how to show an instant.
        right = pa.timestamp(right.unit, left.tz)
    schemas = [pa.schema({"column": left}), pa.schema({"column": right})]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return left if kind == "text" else None


def _kind(stored: pa.DataType) -> str:
    import pyarrow as pa

    values = stored.value_type if pa.types.is_dictionary(stored) else stored
    if str(values) in ("string", "large_string", "string_view"):
        return "text"
    if pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return "number"
    if pa.types.is_timestamp(stored) and stored.tz:
        return "zoned time"
    if pa.types.is_dictionary(stored) or pa.types.is_nested(stored):
        return "nested"
    return str(stored).partition("[")[0]


def _is_csv(fragment: ds.Fragment) -> bool:
    import pyarrow.dataset as ds

    return isinstance(getattr(fragment, "format", None), ds.CsvFileFormat)


def _types(schema: pa.Schema) -> dict[str, pa.DataType]:
    return dict(zip(schema.names, schema.types))


def _spelled(stored: pa.DataType | str) -> str:
    names = {"halffloat": "float16", "float": "float32", "double": "float64"}
    return names.get(str(stored), str(stored))
