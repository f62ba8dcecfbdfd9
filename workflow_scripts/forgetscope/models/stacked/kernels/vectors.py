"""A whole row of a matrix as one value, which a kernel keeps in the vector registers.

With plain loops in their place, a sparse product takes four times as long.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        super().__init__(f"Vector({dtype}, {width})")
        self.dtype, self.width = dtype, width


@register_model(Vector)
class _Pieces(models.PrimitiveModel):
    """Its pieces' widths are powers of two, since LLVM takes any other apart into single values."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        bits = [1 << bit for bit in reversed(range(vector.width.bit_length()))]
        pieces = [ir.VectorType(element, bit) for bit in bits if vector.width & bit]
        super().__init__(manager, vector, ir.LiteralStructType(pieces))


@intrinsic(prefer_literal=True)
def zeros(_: Any, matrix: Any, width: Any) -> Any:
    vector = Vector(matrix.dtype, width.literal_value)
    return vector(matrix, width), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    vector = Vector(matrix.dtype, width.literal_value)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        places = _places(context, builder, matrix, vector, *arguments[:2])
        return _joined(builder, [builder.load(place, align=1) for place in places])

    return vector(matrix, types.intp, width), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        for number, place in enumerate(_places(context, builder, matrix, vector, *arguments[:2])):
            builder.store(builder.extract_value(arguments[2], number), place, align=1)

    return types.void(matrix, types.intp, vector), build


@intrinsic
def fma(_: Any, factor: Any, vector: Any, more: Any) -> Any:
    """Return factor × vector + more."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lane, sums = ir.IntType(32), []
        for number, kind in enumerate(arguments[1].type.elements):
            piece, added = (builder.extract_value(whole, number) for whole in arguments[1:])
            first = builder.insert_element(kind(None), arguments[0], lane(0))
            factors = builder.shuffle_vector(first, first, ir.VectorType(lane, kind.count)(None))
            scaled = builder.fmul(factors, piece, flags=["contract"])
            sums.append(builder.fadd(scaled, added, flags=["contract"]))
        return _joined(builder, sums)

    return vector(vector.dtype, vector, more), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the line of the cache that holds this element, and do not wait for it."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        given = [place, *map(ir.IntType(32), (0, 3, 1))]  # to read, to keep, and data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given)

    return types.void(array, types.intp), build


def _places(
    context: Any, builder: Any, matrix: Any, vector: Vector, given: Any, row: Any
) -> Iterator[Any]:
    """Yield a pointer to each piece of a row."""
    data = context.make_array(matrix)(context, builder, given).data
    start = builder.gep(data, [builder.mul(row, row.type(vector.width))])
    for kind in context.get_value_type(vector).elements:
        yield builder.bitcast(start, kind.as_pointer())
        start = builder.gep(start, [row.type(kind.count)])


def _joined(builder: Any, pieces: list[Any]) -> Any:
    whole = ir.LiteralStructType([piece.type for piece in pieces])(None)
    for number, piece in enumerate(pieces):
        whole = builder.insert_value(whole, piece, number)
    return whole
