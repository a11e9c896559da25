"""A kernel's real parameters, from what kernels/hip/export.h made the compiler write down."""

import re
import struct
from typing import Any

# Mirrors `Parameter` there.
_PARAMETER = struct.Struct("<II??246s")
_ELEMENTS = {
    "float32": ["float"],
    "float64": ["double"],
    "float16": ["_Float16", "__fp16", "__half", "__half2"],
    "bfloat16": ["__bf16", "__hip_bfloat16", "__hip_bfloat162", "hip_bfloat16"],
    "float8_e4m3fn": ["__hip_fp8_e4m3"],
    "float8_e5m2": ["__hip_fp8_e5m2"],
    "float8_e4m3fnuz": ["__hip_fp8_e4m3_fnuz"],
    "float8_e5m2fnuz": ["__hip_fp8_e5m2_fnuz"],
    "bool": ["bool"],
    "int8": ["char", "signed char"],
    "int16": ["short"],
    "int32": ["int"],
    "int64": ["long", "long long"],
    "uint8": ["unsigned char"],
    "uint16": ["unsigned short"],
    "uint32": ["unsigned int", "dim3"],
    "uint64": ["unsigned long", "unsigned long long"],
}
_DTYPE_OF = {name: dtype for dtype, names in _ELEMENTS.items() for name in names}
# All that stands around the name of the element: qualifiers, vectors, arrays and one pointer.
_WRAPPING = re.compile(
    r"\b(const|volatile)\b|__attribute__\(\(.*\)\)|HIP_vector_type<|, \d+U?>|\[\d+\]|\(\*\)|\*$"
)


def read_signature(data: bytes) -> dict[str, Any]:
    """The `arguments` of a kernel's record. `dtype` is None for a struct or for void."""
    parameters, end = [], 0
    for size, alignment, pointer, read_only, text in list(_PARAMETER.iter_unpack(data))[:-1]:
        name = text.rstrip(b"\0").decode(errors="replace")
        offset = -(-end // alignment) * alignment
        end = offset + size
        parameters.append(
            {
                "type": name,
                "dtype": _DTYPE_OF.get(_WRAPPING.sub("", name).strip()),
                "pointer": pointer,
                "written": pointer and not read_only,
                "offset": offset,
                "size": size,
            }
        )
    return {"bytes": end, "parameters": parameters}
