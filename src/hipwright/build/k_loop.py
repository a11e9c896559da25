"""Static counts of an AMD kernel's K loop, from its code object. They are not timings."""

import struct
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from hipwright.build.budgets import waves_per_simd
from hipwright.build.instructions import Instruction, Kind, decode
from hipwright.runtime.device import intact_code
from hipwright.runtime.index import Kernel, Pack

_EXECUTABLE = 1


class KLoop(NamedTuple):
    """One wave's instructions in one trip round the loop."""

    matrix: int
    lds_reads: int
    lds_writes: int
    global_loads: int
    waits: int  # barriers too
    other: int
    others_per_mflop: float  # all but the matrix instructions
    waves_per_simd: float
    scratch_bytes: int


def machine_code(elf: bytes) -> Sequence[int]:
    """Read by hand, because `inspect` works without the build extra's pyelftools."""
    table, size, count = struct.unpack_from("<32xQ14xHH", elf)
    segments = (struct.unpack_from("<4xIQ16xQ", elf, table + i * size) for i in range(count))
    start, length = next((at, length) for flags, at, length in segments if flags & _EXECUTABLE)
    return struct.unpack_from(f"<{length // 4}I", elf, start)


def _loop(code: list[Instruction]) -> list[Instruction]:
    """The shortest stretch that is branched back over and has every matrix instruction."""
    multiplies = [instruction.at for instruction in code if instruction.kind == "matrix"]
    loops = (range(to, at + 1) for at, _, to in code if to is not None and to <= at)
    holding = (loop for loop in loops if all(at in loop for at in multiplies))
    shortest = min(holding, key=len, default=range(0))
    return [instruction for instruction in code if instruction.at in shortest]


def loop_words(pack: Pack, kernel: Kernel) -> Sequence[int]:
    """The machine code of a kernel's K loop, with the branch that closes it."""
    words = machine_code(intact_code(pack.folder / kernel.file, kernel))
    loop = _loop(list(decode(words, pack.target.target.wave_size)))
    return words[loop[0].at : loop[-1].at + 1] if loop else ()


def k_loop(pack: Pack, kernel: Kernel) -> KLoop | None:
    """None unless it is a tiled kernel of a built-in family, in an AMD GPU's pack."""
    target, traits = pack.target.target, kernel.traits
    if pack.simulated or target.platform != "hip" or kernel.is_own or "tile" not in traits:
        return None
    mix = Counter(kind for _, kind, _ in decode(loop_words(pack, kernel), target.wave_size))
    if not mix["matrix"]:
        return None
    mflop = mix["matrix"] * 2 * 16 * 16 * target.instructions[str(kernel.dtype)].k / 1e6
    return KLoop(
        **{kind: mix[kind] for kind in get_args(Kind)},
        others_per_mflop=round((mix.total() - mix["matrix"]) / mflop, 1),
        waves_per_simd=waves_per_simd(pack, kernel),
        scratch_bytes=kernel.scratch_bytes,
    )
