"""Element types, and the ways in which people spell them."""

from typing import NamedTuple

from hipwright.errors import DtypeError, suggestion


class Dtype(NamedTuple):
    name: str  # as NumPy, ml_dtypes and PyTorch call it
    kind: str  # as recipes and kernels call it: both encodings of e4m3 are "fp8"
    size: int
    mantissa_bits: int | None  # None for integers
    encoding: str | None = None  # of an 8-bit float: "ocp" or "fnuz"

    def __str__(self) -> str:
        return self.name


FP32 = Dtype("float32", "fp32", 4, 23)
FP16 = Dtype("float16", "fp16", 2, 10)
BF16 = Dtype("bfloat16", "bf16", 2, 7)
INT8 = Dtype("int8", "int8", 1, None)
INT32 = Dtype("int32", "int32", 4, None)
INT64 = Dtype("int64", "int64", 8, None)
EIGHT_BIT_FLOATS = (
    Dtype("float8_e4m3fn", "fp8", 1, 3, "ocp"),
    Dtype("float8_e5m2", "bf8", 1, 2, "ocp"),
    Dtype("float8_e4m3fnuz", "fp8", 1, 3, "fnuz"),
    Dtype("float8_e5m2fnuz", "bf8", 1, 2, "fnuz"),
)
DTYPES = {dtype.name: dtype for dtype in (FP32, FP16, BF16, INT8, INT32, INT64, *EIGHT_BIT_FLOATS)}
KIND_SIZES = {dtype.kind: dtype.size for dtype in DTYPES.values()}
INPUT_KINDS = ("fp16", "bf16", "fp8", "bf8", "fp32", "int8")

_SPELLINGS = {
    "fp16": ("half", "float16", "f16"),
    "bf16": ("bfloat16",),
    "fp8": ("e4m3", "f8", "float8", "fp8_e4m3", "float8_e4m3"),
    "bf8": ("e5m2", "bfloat8", "fp8_e5m2"),
    "fp32": ("float", "float32", "f32", "single"),
    "int8": ("i8",),
    "int32": ("i32",),
    "float8_e4m3fn": ("e4m3fn",),
    "float8_e5m2": (),
    "float8_e4m3fnuz": ("e4m3fnuz",),
    "float8_e5m2fnuz": ("e5m2fnuz",),
}
_CANONICAL = {word: name for name, words in _SPELLINGS.items() for word in (name, *words)}


def canonical_name(dtype: object) -> str:
    """A kind such as "fp8", or a dtype's own name if the spelling fixes an fp8 encoding.

    Takes a name, or a dtype of NumPy, ml_dtypes or PyTorch.
    """
    spelling = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    word = spelling.strip().lower().rpartition(".")[2]
    if word not in _CANONICAL:
        raise DtypeError(f"Unknown dtype '{spelling}'. {suggestion(word, _CANONICAL)}")
    return _CANONICAL[word]


def kind_of(name: str) -> str:
    return DTYPES[name].kind if name in DTYPES else name


def resolve(name: str, encoding: str | None) -> Dtype:
    """The dtype that a canonical name means where 8-bit floats have this encoding."""
    if name in DTYPES:
        return DTYPES[name]
    for dtype in DTYPES.values():
        if dtype.kind == name and dtype.encoding in (None, encoding):
            return dtype
    raise DtypeError(f"This device has no {name}. Use fp16 or bf16 on it.")
