"""Splits AMD machine code into instructions, and tells their kinds apart. From the ISA manuals."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Kind = Literal["matrix", "lds_reads", "lds_writes", "global_loads", "waits", "other"]
Decoded = tuple[int, Kind]  # with its length in words

_LITERAL = 255  # the operand that stands for one more word
_LDS_READS = {*range(54, 61), *range(86, 92), 118, 119, 120, *range(162, 168), 254, 255}
_LDS_WRITES = {13, 14, 15, 30, 31, 77, 78, 79, 84, 85, 160, 161, 222, 223}
_MFMA = {0x2D, 0x2E, *range(0x34, 0x80)} - {0x58, 0x59}  # less the moves to and from AGPRs


class Instruction(NamedTuple):
    at: int  # in words, as is `branches_to`
    kind: Kind
    branches_to: int | None


class _Opcodes(NamedTuple):
    branches: set[int]  # SOPP
    waits: set[int]  # SOPP: for a counter, or at a barrier
    sopk_waits: set[int]
    sopk_literal: int
    vop2_literals: set[int]
    extensions: set[int]  # first operands that add a word: a literal, DPP or SDWA
    loads: set[int]


_GFX9 = _Opcodes(
    branches={2, *range(4, 10)},
    waits={10, 12},
    sopk_waits=set(),
    sopk_literal=20,
    vop2_literals={0x17, 0x18, 0x24, 0x25},
    extensions={249, 250, _LITERAL},
    loads={*range(16, 24), *range(32, 40)},
)
_RDNA = _Opcodes(
    branches=set(range(0x20, 0x27)),
    waits={8, 9, 0x14, 0x3D, *range(0x40, 0x4A)},
    sopk_waits=set(range(24, 28)),
    sopk_literal=19,
    vop2_literals={0x2C, 0x2D, 0x37, 0x38},
    extensions={233, 234, 250, _LITERAL},
    loads={*range(16, 24), *range(30, 36)},
)
_SOP1, _SOPC, _SOPP = 0x17D, 0x17E, 0x17F
_SOP2_LITERALS, _BARRIER_SIGNAL = (69, 70), 0x4E


def _scalar(word: int, opcodes: _Opcodes) -> Decoded:
    encoding, first, second = word >> 23, word & 0xFF, word >> 8 & 0xFF
    if encoding == _SOPP:
        return 1, "waits" if word >> 16 & 0x7F in opcodes.waits else "other"
    if encoding == _SOP1:
        return 1 + (first == _LITERAL), "waits" if second == _BARRIER_SIGNAL else "other"
    if encoding != _SOPC and word >> 28 == 0xB:  # SOPK
        op = encoding & 0x1F
        return 1 + (op == opcodes.sopk_literal), "waits" if op in opcodes.sopk_waits else "other"
    return 1 + (_LITERAL in (first, second) or encoding & 0x7F in _SOP2_LITERALS), "other"


def _lds(op: int) -> Decoded:
    return 2, "lds_reads" if op in _LDS_READS else "lds_writes" if op in _LDS_WRITES else "other"


def _memory(words: int, op: int, opcodes: _Opcodes) -> Decoded:
    return words, "global_loads" if op in opcodes.loads else "other"


def _long_gfx9(word: int, operands: int) -> Decoded:
    if word >> 26 == 0x36:
        return _lds(word >> 17 & 0xFF)
    if word >> 26 in (0x37, 0x38):  # FLAT, MUBUF
        return _memory(2, word >> 18 & 0x7F, _GFX9)
    return 2, "matrix" if word >> 23 == 0x1A7 and word >> 16 & 0x7F in _MFMA else "other"


def _long_rdna(word: int, operands: int) -> Decoded:
    first, *others = (operands >> shift & 0x1FF for shift in (0, 9, 18))
    match word >> 26:
        case 0x36:
            return _lds(word >> 18 & 0xFF)
        case 0x37 | 0x38:  # gfx11's FLAT and MUBUF
            return _memory(2, word >> 18 & 0x7F, _RDNA)
        case 0x3B | 0x31:  # gfx12's
            return _memory(3, word >> 14 & 0xFF, _RDNA)
        case 0x32:  # VOPD, whose operations 1 and 2 have a constant
            constant = {word >> 22 & 0xF, word >> 17 & 0x1F} & {1, 2}
            return 2 + bool(constant or _LITERAL in (word & 0x1FF, first)), "other"
        case 0x33 | 0x35:  # VOP3P, VOP3
            is_wmma = word >> 24 == 0xCC and word >> 16 & 0x7F >= 0x40
            words = 2 + (first in _RDNA.extensions or _LITERAL in others)
            return words, "matrix" if is_wmma else "other"
    return 2, "other"


def decode(words: Sequence[int], wave_size: int) -> Iterator[Instruction]:
    """Of gfx9 if the waves have 64 lanes, or else of gfx11 or gfx12."""
    opcodes, long = (_GFX9, _long_gfx9) if wave_size == 64 else (_RDNA, _long_rdna)
    at = 0
    while at < len(words):
        word, target = words[at], None
        kind: Kind = "other"
        if word >> 30 == 3:
            length, kind = long(word, words[at + 1])
        elif word >> 30 == 2:
            length, kind = _scalar(word, opcodes)
            if word >> 23 == _SOPP and word >> 16 & 0x7F in opcodes.branches:
                target = at + 1 + (word & 0x7FFF) - (word & 0x8000)
        else:  # VOP1, VOP2, VOPC
            length = 1 + (word & 0x1FF in opcodes.extensions or word >> 25 in opcodes.vop2_literals)
        yield Instruction(at, kind, target)
        at += length
