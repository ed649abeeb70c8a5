"""Moves and look-ups of bytes that Numba's loops do not compile to, written as LLVM instructions."""

from typing import Any

from llvmlite import ir
from numba import int64, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

# AVX-512 can mask and permute single bytes. Numba keys its cache on the same list of features.
HAS_BYTE_VECTORS = "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
LANES = 64
built_in: Any = intrinsic


@built_in
def copy_bytes(context: Any, target: Any, target_at: Any, source: Any, source_at: Any, count: Any) -> Any:
    """memcpy between flat arrays. With a constant count it becomes a single move."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, origin = (_address(context, builder, signature.args[i], args[i], args[i + 1]) for i in (0, 2))
        cgutils.raw_memcpy(builder, to, origin, args[4], 1)

    return types.void(target, int64, source, int64, int64), generate


@built_in
def copy_half_vector(context: Any, target: Any, target_at: Any, source: Any, source_at: Any, count: Any) -> Any:
    """`copy_bytes` of up to 32 as one masked move. Needs `HAS_BYTE_VECTORS`."""
    vector = ir.VectorType(ir.IntType(8), LANES // 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, origin = (_address(context, builder, signature.args[i], args[i], args[i + 1], vector) for i in (0, 2))
        one, alignment = cgutils.intp_t(1), cgutils.int32_t(1)
        mask = _as_mask(builder, builder.sub(builder.shl(one, args[4]), one), vector)
        row = _call(builder, "llvm.masked.load.v32i8.p0", vector, origin, alignment, mask, vector(None))
        _call(builder, "llvm.masked.store.v32i8.p0", ir.VoidType(), row, to, alignment, mask)

    return types.void(target, int64, source, int64, int64), generate


@built_in
def look_up_vector(context: Any, target: Any, source: Any, at: Any, curve: Any, lanes: Any) -> Any:
    """`target[at + i] = curve[source[at + i]]` for each bit i that is set in `lanes`. Needs `HAS_BYTE_VECTORS`."""
    vector = ir.VectorType(ir.IntType(8), LANES)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(argument: int, offset: Any) -> Any:
            return _address(context, builder, signature.args[argument], args[argument], offset, vector)

        levels = builder.load(address(1, args[2]), align=1)
        quarters = [builder.load(address(3, cgutils.intp_t(LANES * i)), align=1) for i in range(4)]
        permute = "llvm.x86.avx512.vpermi2var.qi.512"
        dark, bright = (_call(builder, permute, vector, quarters[i], levels, quarters[i + 1]) for i in (0, 2))
        found = builder.select(builder.icmp_signed("<", levels, vector(None)), bright, dark)
        to = address(0, args[2])
        builder.store(builder.select(_as_mask(builder, args[4], vector), found, builder.load(to, align=1)), to, align=1)

    return types.void(target, source, int64, curve, int64), generate


@built_in
def as_pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], cgutils.voidptr_t)

    return types.voidptr(int64), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any = None) -> Any:
    pointer = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return pointer if vector is None else builder.bitcast(pointer, vector.as_pointer())


def _as_mask(builder: Any, bits: Any, vector: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(vector.count)), ir.VectorType(ir.IntType(1), vector.count))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
