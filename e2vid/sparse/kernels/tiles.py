"""The innermost loops of the sparse convolution: a tile of sums that stays in registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from e2vid.sparse.kernels.vectors import (
    IR_VECTOR,
    LANES,
    emit_call,
    emit_load,
    emit_splat,
    emit_store,
)

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# A tile's rows, and its width in vectors: as much as the registers hold.
TILE_ROWS, TILE_VECTORS = (8, 3) if "+avx512f" in _FEATURES else (6, 1)

_index = ir.IntType(64)


class _Array:
    """Address arithmetic on a contiguous array of one or two dimensions."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> None:
        array = context.make_array(kind)(context, builder, value)
        self._builder, self._data = builder, array.data
        self.columns = cgutils.unpack_tuple(builder, array.shape)[-1]

    def at(self, row: ir.Value, column: ir.Value) -> ir.Value:
        start = self._builder.gep(self._data, [self._builder.mul(row, self.columns)])
        return self._builder.gep(start, [column])

    def __getitem__(self, index: ir.Value) -> ir.Value:
        return self._builder.load(self._builder.gep(self._data, [index]))


def _emit_tile(
    builder: ir.IRBuilder,
    vectors: int,
    targets: list[ir.Value],
    depth: ir.Value,
    operands: Callable[[ir.Value], tuple[list[ir.Value], ir.Value]],
) -> None:
    """targets[r][:] += Σₖ scalars[r] × row[:], where `operands(k)` gives (scalars, row).

    All targets are read before any is written, so a short tile can repeat its last row.
    """

    def split(row: ir.Value) -> list[ir.Value]:
        return [builder.gep(row, [_index(v * LANES)]) for v in range(vectors)]

    places = [place for target in targets for place in split(target)]
    sums = [cgutils.alloca_once(builder, IR_VECTOR) for _ in places]
    for total, place in zip(sums, places, strict=True):
        builder.store(emit_load(builder, place), total)
    with cgutils.for_range(builder, depth) as loop:
        scalars, row = operands(loop.index)
        parts = [emit_load(builder, part) for part in split(row)]
        for r, scalar in enumerate(scalars):
            factor = emit_splat(builder, builder.load(scalar))
            for total, part in zip(sums[r * vectors :], parts, strict=False):
                updated = emit_call(builder, "fmuladd", factor, part, builder.load(total))
                builder.store(updated, total)
    for total, place in zip(sums, places, strict=True):
        emit_store(builder, place, builder.load(total))


def _tile_intrinsic(layout: Callable[..., Any]) -> Any:
    """An intrinsic that runs the tile which `layout` describes across all of `out`'s columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = [
            _Array(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        columns, done = values[0].columns, _index(0)
        for vectors in range(TILE_VECTORS, 0, -1):
            step = _index(vectors * LANES)
            end = builder.sub(columns, builder.srem(builder.sub(columns, done), step))
            with cgutils.for_range_slice(builder, done, end, step) as (column, _):
                _emit_tile(builder, vectors, *layout(builder, column, *values))
            done = end

    return intrinsic(
        lambda typing, out, left, right, left_rows, other_rows, first, count: (
            types.void(out, left, right, left_rows, other_rows, types.intp, types.intp),
            generate,
        )
    )


def _run_of_rows(builder: ir.IRBuilder, first: ir.Value, stop: ir.Value) -> list[ir.Value]:
    last = builder.sub(stop, _index(1))
    rows = (builder.add(first, _index(r)) for r in range(TILE_ROWS))
    return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]


@_tile_intrinsic
def add_products(builder: ir.IRBuilder, column: ir.Value, *arguments: Any) -> Any:
    """out[out_rows[n]] += features[rows[n]] @ weight, for a tile of n from `first` to `count`."""
    out, features, weight, rows, out_rows, first, count = arguments
    pairs = _run_of_rows(builder, first, count)
    sources = [rows[n] for n in pairs]
    return (
        [out.at(out_rows[n], column) for n in pairs],
        features.columns,
        lambda k: ([features.at(source, k) for source in sources], weight.at(k, column)),
    )


@_tile_intrinsic
def add_outer_products(builder: ir.IRBuilder, column: ir.Value, *arguments: Any) -> Any:
    """out[i] += Σₙ features[rows[n], i] × gradient[sites[n]], for a tile of i from `first`."""
    out, features, gradient, rows, sites, first, count = arguments
    channels = _run_of_rows(builder, first, features.columns)
    return (
        [out.at(channel, column) for channel in channels],
        count,
        lambda n: ([features.at(rows[n], i) for i in channels], gradient.at(sites[n], column)),
    )
