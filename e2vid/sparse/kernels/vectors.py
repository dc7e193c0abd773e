"""Sixteen float32 lanes as a numba value, since the auto-vectoriser leaves most speed unused.

The LLVM types are generic, so they lower to AVX-512, AVX2 or NEON alike. Arrays are contiguous
float32 of any shape, and indices are flat.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from e2vid.compiled import element_address, inlined

LANES = 16
IR_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_IR_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

Vector = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, IR_VECTOR)


def emit_load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load(builder.bitcast(address, IR_VECTOR.as_pointer()), align=4)


def emit_store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, builder.bitcast(address, IR_VECTOR.as_pointer()), align=4)


def emit_splat(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first_lane = builder.insert_element(IR_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, _IR_INTEGERS(None))


def emit_call(builder: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    kind = ir.FunctionType(IR_VECTOR, [IR_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(builder, element_address(context, builder, signature, arguments))

    return _vector(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_store(builder, element_address(context, builder, signature, arguments), arguments[2])

    return types.void(array, types.intp, _vector), generate


def _lanewise(emit: Callable[..., ir.Value], *operands: Any) -> Any:
    """Signature and code for an operation on vectors, where a number fills every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = (
            value if kind == _vector else emit_splat(builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        return emit(builder, *vectors)

    return _vector(*(kind if kind == _vector else types.float32 for kind in operands)), generate


def _unary(emit: Callable[..., ir.Value]) -> Any:
    return intrinsic(lambda typing, a: _lanewise(emit, a))


def _binary(emit: Callable[..., ir.Value]) -> Any:
    return intrinsic(lambda typing, a, b: _lanewise(emit, a, b))


def _emit_power_of_two(builder: ir.IRBuilder, whole: ir.Value) -> ir.Value:
    biased = builder.add(builder.fptosi(whole, _IR_INTEGERS), _IR_INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _IR_INTEGERS([23] * LANES)), IR_VECTOR)


splat = _unary(lambda builder, a: a)
absolute = _unary(lambda builder, a: emit_call(builder, "fabs", a))
_nearest = _unary(lambda builder, a: emit_call(builder, "rint", a))
_power_of_two = _unary(_emit_power_of_two)
copysign = _binary(lambda builder, a, b: emit_call(builder, "copysign", a, b))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))


def _define_operator(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    # "contract" lets a product and a sum fuse, and allows no other liberty.
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(python_operator, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _vector in (a, b) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@inlined
def _exp(x: Vector) -> Vector:
    exponent = minimum(maximum(x, -30.0), 30.0) * 1.4426950408889634  # as a power of two
    whole = _nearest(exponent)
    r = (exponent - whole) * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _power_of_two(whole)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + _exp(-1 * x))


@inlined
def tanh(x: Vector) -> Vector:
    return 2 * sigmoid(2 * x) - 1


@inlined
def _normal_tail(size: Vector) -> Vector:
    """The share of a normal distribution above `size`: Abramowitz and Stegun 7.1.28, to 3e-7."""
    a = minimum(size, 8.0) * 0.7071067811865476
    tail = 0.0092705272 + a * (0.0001520143 + a * (0.0002765672 + a * 0.0000430638))
    root = 1 + a * (0.0705230784 + a * (0.0422820123 + a * tail))
    for _ in range(4):
        root = root * root
    return 0.5 / root


@inlined
def gelu(x: Vector) -> Vector:
    return maximum(x, 0.0) - absolute(x) * _normal_tail(absolute(x))


@inlined
def gelu_slope(x: Vector) -> Vector:
    density = 0.3989422804014327 * _exp(-0.5 * x * x)
    return 0.5 + copysign(0.5 - _normal_tail(absolute(x)), x) + x * density
