"""Short vectors for Numba, which cannot vectorise a gather by itself.

Everything here is plain LLVM, so the same kernel becomes AVX on x86 and NEON on Arm. Numba's cache does not
watch this file: after changing it, touch the kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


class Vector(types.Type):
    def __init__(self, dtype: types.Type, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _indices(values: list[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), values)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    """A vector as it is, or a number repeated in every lane."""
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    number = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, _indices([0] * vector.count))


def _lanewise(on_floats: Callable[..., Any] | None, on_integers: Callable[..., Any] | None) -> Any:
    """An operation on two vectors of one type, or on a vector and a number."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, Vector) else b
        emit = on_floats if isinstance(vector.dtype, types.Float) else on_integers
        if emit is None or (isinstance(b, Vector) and b != vector):
            return None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *operand, vector) for operand in operands))

        return vector(a, b), generate

    return operation


def _overload_operator(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol, strict=False, jit_options={"forceinline": True})
    def _on_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if Vector in (type(a), type(b)) else None


def _fused(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _high_half(builder: Any, a: Any, b: Any) -> Any:
    bits = a.type.element.width
    wide = ir.VectorType(ir.IntType(2 * bits), a.type.count)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, ir.Constant(wide, [bits] * wide.count)), a.type)


_overload_operator(operator.add, _lanewise(_fused("fadd"), ir.IRBuilder.add))
_overload_operator(operator.sub, _lanewise(_fused("fsub"), ir.IRBuilder.sub))
_overload_operator(operator.mul, _lanewise(_fused("fmul"), ir.IRBuilder.mul))
_overload_operator(operator.truediv, _lanewise(ir.IRBuilder.fdiv, None))
_overload_operator(operator.and_, _lanewise(None, ir.IRBuilder.and_))
_overload_operator(operator.or_, _lanewise(None, ir.IRBuilder.or_))
_overload_operator(operator.lshift, _lanewise(None, ir.IRBuilder.shl))
_overload_operator(operator.rshift, _lanewise(None, ir.IRBuilder.lshr))

multiply_high = _lanewise(None, _high_half)
# If the first operand is NaN, both return the second. Integers compare as unsigned.
maximum = _lanewise(
    lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b),
    lambda build, a, b: build.select(build.icmp_unsigned(">", a, b), a, b),
)
minimum = _lanewise(
    lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b),
    lambda build, a, b: build.select(build.icmp_unsigned("<", a, b), a, b),
)
# The first operand where the second is not negative, and zero elsewhere.
unless_negative = _lanewise(
    lambda build, a, b: build.select(build.fcmp_ordered(">=", b, b.type(None)), a, a.type(None)), None
)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, 2… as float32."""
    vector = Vector(types.float32)
    return vector(), lambda context, *_: context.get_value_type(vector)([float(i) for i in range(LANES)])


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda _, builder, __, values: builder.extract_element(
        values[0], cgutils.int32_t(0)
    )


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    vector = Vector(number)
    return vector(number), lambda context, builder, _, values: _as_vector(
        context, builder, values[0], number, vector
    )


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane's value in another type: to or from float32, or to a narrower integer."""
    result = Vector(dtype.instance_type, vector.count)
    # x86 converts only signed 32-bit integers quickly, and no lane of ours reaches 2³¹.
    to_float = "sitofp" if vector.dtype.bitwidth == 32 else "uitofp"
    from_integer = to_float if result.dtype == types.float32 else "trunc"
    name = "fptosi" if vector.dtype == types.float32 else from_integer
    return result(vector, dtype), lambda context, builder, _, values: getattr(builder, name)(
        values[0], context.get_value_type(result)
    )


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, cut into lanes of another width."""
    result = Vector(dtype.instance_type, vector.count * vector.dtype.bitwidth // dtype.instance_type.bitwidth)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@intrinsic
def gather(_: Any, address: Any, offsets_address: Any, dtype: Any) -> Any:
    """For each of the 32-bit offsets in memory, the integer that far from `address`."""
    result = Vector(dtype.instance_type)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        base = builder.inttoptr(values[0], cgutils.voidptr_t)
        offsets = builder.inttoptr(values[1], cgutils.int32_t.as_pointer())
        gathered = context.get_value_type(result)(ir.Undefined)
        for lane in map(cgutils.int32_t, range(LANES)):
            offset = builder.zext(builder.load(builder.gep(offsets, [lane])), cgutils.intp_t)
            word = builder.bitcast(builder.gep(base, [offset]), gathered.type.element.as_pointer())
            gathered = builder.insert_element(gathered, builder.load(word, align=1), lane)
        return gathered

    return result(address, offsets_address, dtype), generate


@intrinsic
def four_bytes(_: Any, words: Any, start: Any) -> Any:
    """From each 64-bit lane, the four bytes from the constant `start`, as a 32-bit lane."""
    if not isinstance(start, types.IntegerLiteral):
        return None
    result = Vector(types.uint32)
    order = [8 * lane + min(start.literal_value + byte, 7) for lane in range(LANES) for byte in range(4)]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        octets = builder.bitcast(values[0], ir.VectorType(cgutils.int8_t, 8 * LANES))
        shuffled = builder.shuffle_vector(octets, octets, _indices(order))
        return builder.bitcast(shuffled, context.get_value_type(result))

    return result(words, start), generate


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, address: Any, dtype: Any) -> Any:
        result = Vector(dtype.instance_type, count)
        return result(address, dtype), lambda context, builder, _, values: builder.load(
            builder.inttoptr(values[0], context.get_value_type(result).as_pointer()), align=1
        )

    return load


load, load_half = _loader(LANES), _loader(LANES // 2)


@intrinsic
def store(_: Any, address: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[1], builder.inttoptr(values[0], values[1].type.as_pointer()), align=1)

    return types.void(address, vector), generate


@intrinsic
def store_bytes(_: Any, address: Any, vector: Any, count: Any, kept: Any, period: Any) -> Any:
    """Writes the first `kept` of every `period` bytes, packed, `count` times. Both must be literals."""
    if not (isinstance(kept, types.IntegerLiteral) and isinstance(period, types.IntegerLiteral)):
        return None
    size = vector.count * vector.dtype.bitwidth // 8
    order = [i for i in range(size) if i % period.literal_value < kept.literal_value]

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address, vector, count = values[:3]
        padded = builder.bitcast(vector, ir.VectorType(cgutils.int8_t, size))
        packed = builder.shuffle_vector(padded, padded, _indices(order))
        target = builder.inttoptr(address, packed.type.as_pointer())
        is_whole = builder.icmp_signed("==", count, count.type(size // period.literal_value))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(packed, target, align=1)
            with part:
                spill = cgutils.alloca_once(builder, packed.type)
                builder.store(packed, spill)
                cgutils.raw_memcpy(builder, target, spill, count, kept.literal_value)

    return types.void(address, vector, count, kept, period), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Requests a cache line early. Any address is safe."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [builder.inttoptr(values[0], cgutils.voidptr_t), *for_reading_data])

    return types.void(address), generate


@intrinsic
def fetch_and_increment(_: Any, address: Any) -> Any:
    """Atomically adds one to the int64 at `address`, and returns the old value."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        return builder.atomic_rmw("add", builder.inttoptr(values[0], word.as_pointer()), word(1), "monotonic")

    return types.int64(address), generate
