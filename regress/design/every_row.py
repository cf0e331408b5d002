"""A model matrix with a row for every row, in which a gap spoils only the terms that it is in."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import Factor
from regress.data.table import Table
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.transforms.expressions import not_finite_rows

_Gaps = list[tuple[range, Array]]  # Some columns, and the rows in which they are missing.


def dense_rows(design: Design, table: Table, new_levels: str) -> Array:
    columns = np.empty((design.layout.width, table.size))

    def fill(block: Block) -> None:
        matrix, gaps = _encode(design, block, new_levels)
        own = matrix.to_array(out=columns[:, block.start : block.start + block.size])
        for span, rows in gaps:
            own[span.start : span.stop, rows] = np.nan

    table.map(fill, design.layout.work_width)
    return columns.T


def sparse_rows(design: Design, table: Table, new_levels: str) -> Any:
    def encode(block: Block) -> Any:
        matrix, gaps = _encode(design, block, new_levels)
        whole = matrix.to_sparse()
        for span, rows in gaps:
            places = np.repeat(rows, len(span)), np.tile(span, len(rows))
            whole += scipy.sparse.csr_matrix((np.full(len(places[0]), np.nan), places), whole.shape)
        return whole.sorted_indices()

    return scipy.sparse.vstack(table.map(encode, design.layout.work_width), format="csr")


def _encode(design: Design, block: Block, new_levels: str) -> tuple[Matrix, _Gaps]:
    variables, layout = design.predictors, design.layout
    frame, missing = variables.frame(block), {}  # That refuses a term which is undefined.
    if frame.kept is not None:
        frame = variables.known_complete(block)
        found = {label: not_finite_rows(value) for label, value in frame.values.items()}
        missing = {label: rows for label, rows in found.items() if rows is not None}
        for label, rows in missing.items():
            if isinstance(factor := frame.values[label], Factor):
                # Any known level can stand in, since its columns are overwritten.
                factor = factor.with_levels_first(layout.levels[label].names)
                frame.values[label] = replace(factor, codes=np.where(rows, 0, factor.codes))
    with np.errstate(invalid="ignore"):
        matrix, unseen = design.encode(frame, refuse_unseen=new_levels == "error")
    if unseen is not None and new_levels == "missing":
        for label, codes in layout.codes(frame).items():
            missing[label] = missing.get(label, False) | (codes == len(layout.levels[label].names))
    terms = layout.spans.items() if missing else ()
    return matrix, [
        (span, np.flatnonzero(missing[label]))
        for term, span in terms
        for label, _ in term
        if label in missing
    ]
