"""Reads what a code object says of itself: an AMD .hsaco, an NVIDIA .cubin or a simulator's .so."""

import io
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from hipwright.errors import BuildError
from hipwright.targets import TARGETS, TargetId

_AMD_METADATA_NOTE = 32
_AMD_END_PROGRAM_BYTES = 4
# Two bits of e_flags each: 2 means off and 3 means on.
_AMD_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
_CUDA_FRAME_SIZE, _CUDA_ARGUMENT, _CUDA_REGISTERS = 0x11, 0x17, 0x2F
_CUDA_SIZED = 4  # the form of an attribute whose value follows its header


class Function(NamedTuple):
    argument_bytes: int
    registers: int = 0
    scratch_bytes: int = 0
    wave_size: int | None = None
    static_lds_bytes: int = 0
    most_threads: int = 0
    is_empty: bool = False


class CodeObject(NamedTuple):
    target: str
    simulated: bool
    functions: dict[str, Function]
    undefined: list[str]
    version: int | None = None
    # Of a source of someone's own: the kernel that was asked for, and its parameters.
    exported: str | None = None
    signature: bytes | None = None


def read_code_object(data: bytes) -> CodeObject:
    try:
        elf = ELFFile(io.BytesIO(data))
        readers = {"EM_AMDGPU": _read_amd, "EM_CUDA": _read_cuda, "EM_X86_64": _read_simulated}
        return readers[elf["e_machine"]](elf)
    except (ELFError, LookupError, ValueError, struct.error, msgpack.UnpackException) as error:
        raise BuildError(
            f"it is not a readable code object ({type(error).__name__}: {error})"
        ) from None


def _section(elf: Any, name: str) -> Any:
    section = elf.get_section_by_name(name)
    if section is None:
        raise KeyError(name)
    return section


def _symbols(elf: Any, table: str, defined: bool) -> list[str]:
    return [
        symbol.name
        for symbol in _section(elf, table).iter_symbols()
        if symbol.name
        and (symbol["st_shndx"] != "SHN_UNDEF") == defined
        and (defined or symbol["st_info"]["bind"] != "STB_WEAK")
    ]


def _target_of(platform: str, machine: int) -> str:
    names = (n for n, t in TARGETS.items() if (t.platform, t.machine) == (platform, machine))
    return next(names, f"machine {machine:#x}")


def _read_amd(elf: Any) -> CodeObject:
    flags = elf["e_flags"]
    settings = ((name, flags >> shift & 3) for name, shift in _AMD_FEATURE_SHIFTS.items())
    features = tuple(name + "-+"[setting - 2] for name, setting in settings if setting >= 2)
    notes = {note["n_type"]: note["n_descdata"] for note in _section(elf, ".note").iter_notes()}
    code = {
        symbol.name: symbol
        for symbol in _section(elf, ".dynsym").iter_symbols()
        if symbol["st_info"]["type"] == "STT_FUNC"
    }
    functions = {
        kernel[".name"]: Function(
            max(
                (
                    argument[".offset"] + argument[".size"]
                    for argument in kernel.get(".args", ())
                    if not argument[".value_kind"].startswith("hidden_")
                ),
                default=0,
            ),
            kernel[".vgpr_count"],
            kernel[".private_segment_fixed_size"],
            kernel[".wavefront_size"],
            kernel[".group_segment_fixed_size"],
            kernel[".max_flat_workgroup_size"],
            code[kernel[".name"]]["st_size"] <= _AMD_END_PROGRAM_BYTES,
        )
        for kernel in msgpack.unpackb(notes[_AMD_METADATA_NOTE])["amdhsa.kernels"]
    }
    target = TargetId(_target_of("hip", flags & 0xFF), features)
    version = elf["e_ident"]["EI_ABIVERSION"] + 2
    found = CodeObject(str(target), False, functions, _symbols(elf, ".dynsym", False), version)
    if (signature := _signature(elf)) is None:
        return found
    return found._replace(exported=_exported(elf, code), signature=signature)


def _signature(elf: Any) -> bytes | None:
    section = elf.get_section_by_name(".hipwright.signature")
    return None if section is None else bytes(section.data())


def _exported(elf: Any, code: dict[str, Any]) -> str:
    """The mangled name of the kernel whose address is all that one section holds."""
    at = _section(elf, ".hipwright.kernel")["sh_addr"]
    (relocation,) = (
        r for r in _section(elf, ".rela.dyn").iter_relocations() if r["r_offset"] == at
    )
    base = _section(elf, ".dynsym").get_symbol(relocation["r_info_sym"])["st_value"]
    names = {symbol["st_value"]: name for name, symbol in code.items()}
    return names[base + relocation["r_addend"]]


def _cuda_attributes(section: Any, wanted: int) -> Iterator[bytes]:
    """The values of one attribute in a .nv.info section."""
    data, at = section.data(), 0
    while at < len(data):
        form, attribute, size = struct.unpack_from("<BBH", data, at)
        end = at + 4 + (size if form == _CUDA_SIZED else 0)
        if attribute == wanted:
            yield data[at + 4 : end]
        at = end


def _cuda_argument_bytes(section: Any) -> int:
    """The first argument may lie past some padding, which is the driver's to add."""
    arguments = [
        struct.unpack("<6xHI", value) for value in _cuda_attributes(section, _CUDA_ARGUMENT)
    ]
    return int(
        max((at + (word >> 18) for at, word in arguments), default=0)
        - min(arguments, default=(0,))[0]
    )


def _read_cuda(elf: Any) -> CodeObject:
    shift = 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0  # CUDA 13 moved the SM number
    registers, frame_bytes = (
        max(
            struct.unpack("<4xI", value)[0]
            for value in _cuda_attributes(_section(elf, ".nv.info"), attribute)
        )
        for attribute in (_CUDA_REGISTERS, _CUDA_FRAME_SIZE)
    )
    functions = {
        section.name.removeprefix(".nv.info."): Function(
            _cuda_argument_bytes(section), registers, frame_bytes
        )
        for section in elf.iter_sections()
        if section.name.startswith(".nv.info.")
    }
    undefined = [name for name in _symbols(elf, ".symtab", False) if not name.startswith(".nv.")]
    return CodeObject(
        _target_of("cuda", elf["e_flags"] >> shift & 0xFF), False, functions, undefined
    )


def _read_simulated(elf: Any) -> CodeObject:
    argument_bytes, wave_size, target = struct.unpack("<II56s", _section(elf, ".hipwright").data())
    function = Function(argument_bytes, wave_size=wave_size)
    functions = dict.fromkeys(_symbols(elf, ".dynsym", True), function)
    found = CodeObject(
        target.rstrip(b"\0").decode(), True, functions, _symbols(elf, ".dynsym", False)
    )
    return found._replace(exported="hw_entry", signature=_signature(elf))
