"""`Lanes`: WIDTH doubles that compiled code treats as one number.

A formula written with operators and the functions here serves one agent, given floats, and WIDTH
agents at once, given lanes. Each operation is one IEEE operation on each lane, so both forms, and
every processor, give the same bits. That is also why nothing is left to the auto-vectoriser.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from simulator.compiled.jit import Floats, overload

WIDTH = 32

Real: TypeAlias = Any  # a float or lanes
Mask: TypeAlias = Any  # a bool, or one for each lane
Row: TypeAlias = Any  # a float array, or what `rows` returns

intrinsic: Any = extending.intrinsic  # callers do not pass the typing context

_INT32 = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        scalar = types.Boolean if self.element == types.boolean else types.Number
        return Conversion.safe if isinstance(other, scalar) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


class _Rows(types.Type):
    def __init__(self, element: Any, writable: bool = True) -> None:
        self.element, self.writable = element, writable
        super().__init__(f"{'' if writable else 'ReadOnly'}Rows({element})")


# Their Numba types.
LANES, MASK = _Vector(types.float64), _Vector(types.boolean)
ROWS, READ_ONLY_ROWS = _Rows(types.float64), _Rows(types.float64, writable=False)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


@register_model(_Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH).as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


@lower_cast(types.Number, _Vector)
@lower_cast(types.Boolean, _Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    value = context.cast(builder, value, source, target.element)
    empty = context.get_value_type(target)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT32(0)), [0] * WIDTH)


def _define(operation: Any, operand: Any, result: Any, method: str, *options: str) -> None:
    @type_callable(operation)
    def _type(context: Any) -> Any:
        return lambda a, b: result(operand, operand) if operand in (a, b) else None

    @lower_builtin(operation, operand, operand)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, method)(*options, *arguments)


for _name, _method in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), LANES, LANES, _method)
    _define(getattr(operator, f"i{_name}"), LANES, LANES, _method)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), LANES, MASK, "fcmp_ordered", _sign)
for _name in ("and", "or"):
    _define(getattr(operator, f"{_name}_"), MASK, MASK, f"{_name}_")
    _define(getattr(operator, f"i{_name}"), MASK, MASK, f"{_name}_")


def _define_unary(operation: Any, operand: Any, build: Callable[[Any, Any], Any]) -> None:
    @type_callable(operation)
    def _type(context: Any) -> Any:
        return lambda a: operand(operand) if a == operand else None

    @lower_builtin(operation, operand)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)


_define_unary(operator.neg, LANES, lambda builder, value: builder.fneg(value))
_define_unary(operator.invert, MASK, lambda builder, value: builder.not_(value))
_define_unary(abs, LANES, lambda builder, value: _call(builder, "fabs", value))


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, arguments: build(builder, *arguments)


def _widest(*kinds: Any) -> Any:
    return LANES if any(isinstance(kind, _Vector) for kind in kinds) else types.float64


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = arguments[0].type
    suffix = f"v{WIDTH}f64" if kind == _DOUBLES else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


@intrinsic
def fma(context: Any, a: Real, b: Real, c: Real) -> Any:
    """a·b + c, rounded once."""
    kind = _widest(a, b, c)
    return _emit(kind(kind, kind, kind), lambda builder, *values: _call(builder, "fma", *values))


@intrinsic
def where(context: Any, condition: Mask, a: Real, b: Real) -> Any:
    """`a` where the condition holds, else `b`."""
    kind = _widest(condition, a, b)
    signature = kind(MASK if condition == MASK else types.boolean, kind, kind)
    return _emit(signature, lambda builder, *values: builder.select(*values))


@intrinsic
def shift_bits(context: Any, x: Real, left: int) -> Any:
    """The double whose bits are those of x moved left, or right if `left` is negative."""
    kind = _widest(x)

    def build(builder: Any, value: Any, _: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), WIDTH) if kind == LANES else ir.IntType(64)
        places = left.literal_value  # type: ignore[attr-defined]
        shift = builder.shl if places > 0 else builder.lshr
        return builder.bitcast(shift(builder.bitcast(value, words), words(abs(places))), value.type)

    return _emit(kind(kind, left), build) if isinstance(left, types.IntegerLiteral) else None


@intrinsic
def lanes(context: Any, x: Real) -> Any:
    """x in every lane."""
    return _emit(LANES(LANES), lambda builder, value: value)


@intrinsic
def lane_numbers(context: Any) -> Any:
    """0, 1, ..., WIDTH - 1."""
    return _emit(LANES(), lambda builder: _DOUBLES([float(lane) for lane in range(WIDTH)]))


@intrinsic
def count(context: Any, mask: Mask) -> Any:
    """In how many lanes the mask holds."""

    def build(builder: Any, value: Any) -> Any:
        bits = builder.bitcast(value, ir.IntType(WIDTH))
        return builder.zext(_call(builder, "ctpop", bits), ir.IntType(64))

    return _emit(types.int64(MASK), build)


@intrinsic
def total(context: Any, x: Real) -> Any:
    """The sum over lanes, always in the same order."""

    def build(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low, high = (list(range(start, start + half)) for start in (0, half))
            value = builder.fadd(_shuffle(builder, value, low), _shuffle(builder, value, high))
        return builder.extract_element(value, _INT32(0))

    return _emit(types.float64(LANES), build)


@intrinsic
def rows(context: Any, array: Any, start: int) -> Any:
    """A contiguous array from element `start` on, indexed WIDTH elements at a time.

    Adding n skips n rows. Unsigned integers go in and out as doubles. Bounds are not checked.
    """
    return _point(_Rows(array.dtype)(array, types.intp), array, lambda arguments: arguments[1:])


@intrinsic
def view(context: Any, like: Real, array: Any) -> Any:
    """A contiguous array, indexed by rows of lanes if `like` is lanes, and else by floats."""
    kind = _Rows(array.dtype) if like == LANES else types.CPointer(array.dtype)
    return _point(kind(like, array), array, lambda arguments: [_INT32(0)])


@intrinsic
def align_stack(context: Any) -> Any:
    """Start a kernel's stack on a cache line, or each spilled vector would straddle two.

    LLVM aligns a stack only for a variable that asks for it, which the empty assembly keeps alive.
    """

    def build(builder: Any) -> None:
        slot = cgutils.alloca_once(builder, ir.IntType(8))
        slot.align = 64
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)

    return _emit(types.void(), build)


@intrinsic
def prefetch(context: Any, view: Row, index: int) -> Any:
    """Start fetching a row of doubles into the cache. The row need not exist."""

    def build(builder: Any, rows: Any, index: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [pointer, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        row = builder.bitcast(builder.gep(rows, [index]), pointer)
        for_reading = _INT32(0), _INT32(3), _INT32(1)  # data, into every level of the cache
        for line in range(0, 8 * WIDTH, 64):
            builder.call(function, [builder.gep(row, [_INT32(line)]), *for_reading])

    return _emit(types.void(view, types.intp), build)


def _point(signature: Any, array: Any, start: Callable[[Any], Any]) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(
            context, builder, arguments[signature.args.index(array)]
        ).data
        kind = context.get_value_type(signature.return_type)
        return builder.bitcast(builder.gep(data, start(arguments)), kind)

    return (signature, build) if array.layout == "C" else None


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    return lambda view, index: LANES(view, types.intp) if isinstance(view, _Rows) else None


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    def typer(view: Any, index: Any, value: Any) -> Any:
        is_writable = isinstance(view, _Rows) and view.writable
        return types.void(view, types.intp, LANES) if is_writable else None

    return typer


@type_callable(operator.add)
def _type_skip(context: Any) -> Any:
    return lambda view, index: view(view, types.intp) if isinstance(view, _Rows) else None


@lower_builtin(operator.add, _Rows, types.intp)
def _skip(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], arguments[1:])


@lower_builtin(operator.getitem, _Rows, types.intp)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view, index = arguments
    value = builder.load(builder.gep(view, [index]), align=1)
    return value if value.type == _DOUBLES else builder.uitofp(value, _DOUBLES)


@lower_builtin(operator.setitem, _Rows, types.intp, LANES)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view, index, value = arguments
    stored = context.get_value_type(_Vector(signature.args[0].element))
    value = value if stored == _DOUBLES else builder.fptoui(value, stored)
    builder.store(value, builder.gep(view, [index]), align=1)
    return context.get_dummy_value()


def either(for_floats: Callable[..., Any], for_lanes: Callable[..., Any]) -> Callable[..., Any]:
    """A formula that is the second one if its first argument is lanes or rows, else the first."""

    def chosen(first: Any, *rest: Any) -> Any:
        return for_floats(first, *rest)

    def choose(first: Any, *rest: Any) -> Any:
        function = for_lanes if isinstance(first, _Vector | _Rows) else for_floats

        def call(first: Any, *rest: Any) -> Any:
            return function(first, *rest)

        return call

    overload(chosen, choose)
    return chosen


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + size].reshape(shape)
