"""Kernel argument structs: one Python definition gives the C++ declaration and the bytes.

A struct is a NamedTuple whose fields have the types below. Addresses, scalars and tensor maps
differ from call to call, so packing leaves holes for them and notes where they are.
"""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints


class Address(NamedTuple):
    """A byte offset into one of a call's buffers."""

    buffer: int
    offset: int = 0


class Scalar(NamedTuple):
    """One of a call's scalars."""

    position: int


class Sweeps(NamedTuple):
    """Where a filter's first tap goes along each spatial axis."""

    first: tuple[int, ...]  # from the image's start
    last: tuple[int, ...]  # from its end
    strides: tuple[int, ...]


class TensorMap(NamedTuple):
    """What Hopper's copy engine needs to know of matrices or images, innermost axis first."""

    address: Address
    element_size: int
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    box: tuple[int, int]
    read_once: bool = False  # each row from end to end, so that L2 does well to fetch ahead
    sweeps: Sweeps | None = None  # of images


class Primitive(NamedTuple):
    cpp: str
    code: str  # for the struct module
    size: int
    alignment: int


U8 = Annotated[int, Primitive("u8", "B", 1, 1)]
I32 = Annotated[int, Primitive("int", "i", 4, 4)]
U32 = Annotated[int, Primitive("u32", "I", 4, 4)]
I64 = Annotated[int, Primitive("i64", "q", 8, 8)]
U64 = Annotated[int, Primitive("u64", "Q", 8, 8)]
F32 = Annotated[float | Scalar, Primitive("float", "f", 4, 4)]
Pointer = Annotated[Address | None, Primitive("Address", "Q", 8, 8)]
Map = Annotated[TensorMap | None, Primitive("TensorMap", "", 128, 64)]


class Field(NamedTuple):
    name: str
    offset: int
    element: "Primitive | Layout"
    length: int | None  # of an array, declared as Annotated[Sequence[T], length]


class Layout(NamedTuple):
    cpp: str
    fields: tuple[Field, ...]
    size: int
    alignment: int


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@cache
def layout_of(definition: Any) -> Layout:
    fields, offset, alignment = [], 0, 1
    for name, hint in get_type_hints(definition, include_extras=True).items():
        length = None
        if isinstance(hint, UnionType):  # a struct that may be left as zeros
            hint = get_args(hint)[0]
        if get_args(hint) and isinstance(get_args(hint)[1], int):
            sequence, length = get_args(hint)
            (hint,) = get_args(sequence)
        element: Primitive | Layout = get_args(hint)[1] if get_args(hint) else layout_of(hint)
        offset = round_up(offset, element.alignment)
        fields.append(Field(name, offset, element, length))
        offset += element.size * (length or 1)
        alignment = max(alignment, element.alignment)
    return Layout(definition.__name__, tuple(fields), round_up(offset, alignment), alignment)


def declare(definitions: Iterable[type]) -> str:
    """C++ for these structs and all that they contain, with the layout asserted."""
    declared: dict[str, str] = {}

    def visit(layout: Layout) -> None:
        members, checks = [], [f"sizeof({layout.cpp}) == {layout.size}"]
        for name, offset, element, length in layout.fields:
            if isinstance(element, Layout):
                visit(element)
            members.append(f"  {element.cpp} {name}{f'[{length}]' if length else ''};\n")
            checks.append(f"__builtin_offsetof({layout.cpp}, {name}) == {offset}")
        declared.setdefault(
            layout.cpp,
            f"struct {layout.cpp} "
            f"{{\n{''.join(members)}}};\nstatic_assert({' && '.join(checks)});\n",
        )

    for definition in definitions:
        visit(layout_of(definition))
    return "\n".join(declared.values())


class Packed:
    """The bytes of an array of structs, and the holes that each call fills."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.addresses: list[tuple[int, int, int]] = []  # hole, buffer, offset
        self.scalars: list[tuple[int, int]] = []  # hole, position
        self.maps: list[tuple[int, TensorMap]] = []
        definition: Any = type(values[0])
        layout = layout_of(definition)
        self.data = bytearray(layout.size * len(values))
        for position, value in enumerate(values):
            self._put(value, layout, position * layout.size)

    def _put(self, value: Any, element: Primitive | Layout, at: int) -> None:
        if value is None:
            return
        if isinstance(element, Layout):
            for (_, offset, inner, length), member in zip(element.fields, value, strict=True):
                if length is None:
                    self._put(member, inner, at + offset)
                    continue
                assert len(member) <= length
                for position, item in enumerate(member):
                    self._put(item, inner, at + offset + position * inner.size)
        elif isinstance(value, Address):
            self.addresses.append((at, *value))
        elif isinstance(value, Scalar):
            self.scalars.append((at, value.position))
        elif isinstance(value, TensorMap):
            self.maps.append((at, value))
        else:
            struct.pack_into(element.code, self.data, at, value)


@cache
def fingerprint(definition: Any) -> Mapping[str, Any]:
    """What an index records of a kernel's arguments, so that a launcher can tell if they match."""
    digest = zlib.crc32(repr(layout_of(definition)).encode())
    return {"struct": definition.__name__, "bytes": layout_of(definition).size, "layout": digest}
