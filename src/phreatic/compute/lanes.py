"""A Numba number that holds sixteen float32 values, so that scalar-looking code runs sixteen sequences at once.

LLVM maps it to whatever vector registers the processor has. Arrays must be C-contiguous float32, and are
addressed flat and unchecked: callers check shapes.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)

# A kernel is always inlined into its callers. Left as a call, it would resolve to differently optimised copies in the
# process that compiles it and in those that load the cache, and their results would differ in the last digits.
kernel: Callable[[Any], Any] = njit(
    cache=True, nogil=True, forceinline=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"}
)
inlined: Callable[[Any], Any] = njit(forceinline=True, error_model="numpy", fastmath={"contract"}, _nrt=False)


class _Lanes(types.Type):
    """Numba's type for the vector."""


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes("Lanes")


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, element.as_pointer()), [args[1]])


def _primitive(signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Make a Numba function from its signature, given the argument types, and the LLVM code for it."""
    return intrinsic(lambda _, a, b: (signature(a, b), emit))


#: ``load(array, row)``: the row-th group of sixteen values.
load = _primitive(
    lambda array, _: _lanes(array, types.intp), lambda c, b, s, args: b.load(_address(c, b, s, args, _VECTOR), align=4)
)
#: ``spread(array, index)``: one value in every lane.
spread = _primitive(
    lambda array, _: _lanes(array, types.intp),
    lambda c, b, s, args: _widen(c, b, b.load(_address(c, b, s, args, ir.FloatType())), types.float32),
)


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> None:
    address = builder.bitcast(_address(context, builder, signature, args, _VECTOR), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, *map(cgutils.int32_t, (0, 2, 1))])  # to read, fairly soon, as data


#: ``prefetch(array, row)``: start bringing a row into cache. A row outside the array does no harm.
prefetch = _primitive(lambda array, _: types.void(array, types.intp), _emit_prefetch)


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write the row-th group of sixteen values."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, _VECTOR)
        builder.store(_widen(context, builder, args[2], value), address, align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def zero(_: Any) -> Any:
    """Return zero in every lane."""
    return _lanes(), lambda *_: _VECTOR(None)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), args[0]], fastmath=["reassoc"])

    return types.float32(value), emit


def _define(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    """Let a binary function take lanes on either side."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (_widen(context, builder, *pair) for pair in zip(args, signature.args, strict=True))
        return instruction(builder, left, right)

    apply = _primitive(_lanes, emit)
    overload(function, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None
    )


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
# A NaN on the left comes through both, so that a network that diverged shows it.
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))

_ONE, _EDGE = np.float32(1), np.float32(7)
_P1, _P2, _P3 = np.array([1.232174846e-1, 2.292714019e-3, 3.993930381e-6], np.float32)
_Q1, _Q2, _Q3 = np.array([4.565441088e-1, 2.115006095e-2, 1.439410048e-4], np.float32)


@inlined
def tanh(x: Any) -> Any:
    """A minimax rational tanh, good to 1e-6, for lanes or plain numbers. Unlike libm's, it vectorises."""
    x = min(max(x, -_EDGE), _EDGE)
    s = x * x
    return x * (_ONE + s * (_P1 + s * (_P2 + s * _P3))) / (_ONE + s * (_Q1 + s * (_Q2 + s * _Q3)))


@inlined
def sigmoid(x: Any) -> Any:
    """The logistic function of lanes, 1/2 + tanh(x/2)/2, with the halves folded into the coefficients."""
    x = min(max(x, -2 * _EDGE), 2 * _EDGE)
    s = x * x
    above = x * (1 / 4 + s * (_P1 / 16 + s * (_P2 / 64 + s * (_P3 / 256))))
    return 0.5 + above / (1 + s * (_Q1 / 4 + s * (_Q2 / 16 + s * (_Q3 / 64))))


@kernel
def scratch(rows: int) -> np.ndarray:
    """Return room for so many rows of lanes, each on one cache line, holding anything."""
    room = np.empty((rows + 1) * WIDTH, np.float32)
    start = -np.intp(room.ctypes.data // 4) % WIDTH
    return room[start : start + rows * WIDTH]
