"""The capability table. Every gating decision reads it; nothing looks at a name's prefix."""

from collections.abc import Mapping
from typing import NamedTuple


class Instruction(NamedTuple):
    """A matrix instruction. AMD's are 16x16xK; Hopper's are 64xNxK."""

    name: str
    k: int


class Rates(NamedTuple):
    """Nominal speeds of one compute unit, for the cost model."""

    matrix_flops: int  # per cycle, in fp16
    cache_bytes: float  # per cycle, from L2
    memory_bytes: float  # per cycle, from DRAM, with every unit loading


class Target(NamedTuple):
    name: str
    family: str
    machine: int  # EF_AMDGPU_MACH in a code object's ELF header, or the SM number in a cubin's
    wave_size: int
    lds_bytes: int = 65536  # for one workgroup
    lds_bytes_per_cu: int = 65536
    lds_banks: int = 32  # of 4 bytes
    lds_reserved: int = 0  # what the system takes beside each workgroup's own
    matrix: str | None = None  # "mfma", "wmma11", "wmma12" or "wgmma"
    instructions: Mapping[str, Instruction] = {}  # by dtype; "fp8_bf8" is A x B
    fp8: str | None = None  # the encoding of fp8 and bf8: "fnuz" or "ocp"
    atomics: tuple[str, ...] = ()  # dtypes with a global atomic add
    features: tuple[str, ...] = ()  # that a target ID may turn on or off
    registers: int = 256  # for one lane, accumulators included
    register_file: int = 256  # for one lane of a SIMD, shared by its waves
    dies: int = 1  # each has its own L2
    rates: Rates = Rates(0, 0, 0)
    platform: str = "hip"
    products: tuple[str, ...] = ()


def _mfma(**by_dtype: tuple[str, int]) -> dict[str, Instruction]:
    return {
        dtype: Instruction(f"mfma_{'i32' if dtype == 'int8' else 'f32'}_16x16x{k}{suffix}", k)
        for dtype, (suffix, k) in by_dtype.items()
    }


def _wmma(suffix: str, **by_dtype: str) -> dict[str, Instruction]:
    return {
        dtype: Instruction(
            f"wmma_{'i32' if dtype == 'int8' else 'f32'}_16x16x16_{name}{suffix}", 16
        )
        for dtype, name in by_dtype.items()
    }


_EIGHT_BIT = {"fp8": "fp8_fp8", "bf8": "bf8_bf8", "fp8_bf8": "fp8_bf8", "bf8_fp8": "bf8_fp8"}
_CDNA1 = _mfma(fp16=("f16", 16), bf16=("bf16", 8), fp32=("f32", 4), int8=("i8", 16))
_CDNA2 = _CDNA1 | _mfma(bf16=("bf16_1k", 16))
_CDNA3 = _CDNA2 | _mfma(int8=("_i8", 32), **{d: (f"_{n}", 32) for d, n in _EIGHT_BIT.items()})
_CDNA4 = _CDNA3 | _mfma(fp16=("_f16", 32), bf16=("_bf16", 32), int8=("_i8", 64))
_RDNA3 = _wmma("_w32", fp16="f16", bf16="bf16", int8="iu8")
_RDNA4 = _wmma("_w32_gfx12", fp16="f16", bf16="bf16", int8="iu8", **_EIGHT_BIT)
_HOPPER = {
    "fp16": Instruction("f32.f16.f16", 16),
    "bf16": Instruction("f32.bf16.bf16", 16),
    "fp8": Instruction("f32.e4m3.e4m3", 32),
    "bf8": Instruction("f32.e5m2.e5m2", 32),
    "fp8_bf8": Instruction("f32.e4m3.e5m2", 32),
    "bf8_fp8": Instruction("f32.e5m2.e4m3", 32),
    "int8": Instruction("s32.s8.s8", 32),
}

_GCN = Target("", "gfx9", 0, 64, features=("xnack",))
_MI100 = _GCN._replace(
    matrix="mfma",
    instructions=_CDNA1,
    atomics=("fp32", "fp16"),
    features=("sramecc", "xnack"),
    registers=512,
    register_file=512,
    rates=Rates(1024, 20, 6),
)
_MI200 = _MI100._replace(instructions=_CDNA2, rates=Rates(1024, 28, 7))
_MI300 = _MI200._replace(
    instructions=_CDNA3,
    fp8="fnuz",
    atomics=("fp32", "fp16", "bf16"),
    dies=8,
    rates=Rates(2048, 32, 7),
)
_MI350 = _MI300._replace(
    instructions=_CDNA4,
    fp8="ocp",
    lds_bytes=163840,
    lds_bytes_per_cu=163840,
    lds_banks=64,
    rates=Rates(4096, 40, 11),
)
_NAVI1 = Target(
    "", "gfx10", 0, 32, features=("xnack",), register_file=1024, lds_bytes_per_cu=131072
)
_NAVI2 = _NAVI1._replace(features=())
# HIP counts RDNA's compute units in pairs, so these rates are a pair's.
_NAVI3 = _NAVI2._replace(
    family="gfx11",
    matrix="wmma11",
    instructions=_RDNA3,
    atomics=("fp32",),
    rates=Rates(1024, 32, 7),
)
_NAVI31 = _NAVI3._replace(register_file=1536)
_NAVI4 = _NAVI31._replace(
    family="gfx12",
    matrix="wmma12",
    instructions=_RDNA4,
    fp8="ocp",
    atomics=("fp32", "fp16", "bf16"),
    rates=Rates(2048, 40, 7),
)
_H100 = Target(
    "",
    "hopper",
    0,
    32,
    lds_bytes=232448,
    lds_bytes_per_cu=233472,
    lds_reserved=1024,
    matrix="wgmma",
    instructions=_HOPPER,
    fp8="ocp",
    atomics=("fp32", "fp16", "bf16"),
    registers=240,
    register_file=512,
    rates=Rates(4096, 40, 14),
    platform="cuda",
)


def _row(name: str, machine: int, like: Target, *products: str) -> tuple[str, Target]:
    return name, like._replace(name=name, machine=machine, products=products)


TARGETS = dict(
    [
        _row("gfx900", 0x2C, _GCN, "MI25"),
        _row("gfx902", 0x2D, _GCN),
        _row("gfx904", 0x2E, _GCN),
        _row("gfx906", 0x2F, _GCN._replace(features=_MI100.features), "MI50", "MI60"),
        _row("gfx908", 0x30, _MI100, "MI100"),
        _row("gfx909", 0x31, _GCN),
        _row("gfx90a", 0x3F, _MI200, "MI210", "MI250", "MI250X"),
        _row("gfx90c", 0x32, _GCN),
        _row("gfx942", 0x4C, _MI300, "MI300A", "MI300X", "MI325X"),
        _row("gfx950", 0x4F, _MI350, "MI350X", "MI355X"),
        _row("gfx1010", 0x33, _NAVI1),
        _row("gfx1011", 0x34, _NAVI1),
        _row("gfx1012", 0x35, _NAVI1),
        _row("gfx1013", 0x42, _NAVI1),
        _row("gfx1030", 0x36, _NAVI2),
        _row("gfx1031", 0x37, _NAVI2),
        _row("gfx1032", 0x38, _NAVI2),
        _row("gfx1033", 0x39, _NAVI2),
        _row("gfx1034", 0x3E, _NAVI2),
        _row("gfx1035", 0x3D, _NAVI2),
        _row("gfx1036", 0x45, _NAVI2),
        _row("gfx1100", 0x41, _NAVI31, "RX7900XTX", "RX7900XT", "RX7900GRE", "W7900", "W7800"),
        _row("gfx1101", 0x46, _NAVI31, "RX7800XT", "RX7700XT", "W7700", "V710"),
        _row("gfx1102", 0x47, _NAVI3, "RX7600", "RX7600XT"),
        _row("gfx1103", 0x44, _NAVI3, "780M"),
        _row("gfx1150", 0x43, _NAVI3, "890M"),
        _row("gfx1151", 0x4A, _NAVI31, "8060S"),
        _row("gfx1152", 0x55, _NAVI3),
        _row("gfx1153", 0x58, _NAVI3),
        _row("gfx1200", 0x48, _NAVI4, "RX9060", "RX9060XT"),
        _row("gfx1201", 0x4E, _NAVI4, "RX9070", "RX9070XT", "RX9070GRE", "R9700"),
        _row("sm_90a", 90, _H100, "H100", "H200"),
    ]
)


class TargetId(NamedTuple):
    """A target with its features set, as in gfx90a:xnack-. A feature left out means "any"."""

    name: str
    features: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "TargetId":
        name, *features = text.split(":")
        return cls(name, tuple(sorted(set(features))))

    def __str__(self) -> str:
        return ":".join((self.name, *self.features))

    @property
    def target(self) -> Target:
        return TARGETS[self.name]

    @property
    def slug(self) -> str:
        """The form that is safe in a file or distribution name."""
        settings = (f"{f[:-1]}_{'on' if f.endswith('+') else 'off'}" for f in self.features)
        return "_".join((self.name, *settings))

    def runs_on(self, device: "TargetId") -> bool:
        return self.name == device.name and set(self.features) <= set(device.features)


def why_not(target: Target, kind: str) -> str | None:
    """Why a target cannot multiply matrices of this kind of dtype; None if it can."""
    if target.matrix is None:
        return f"{target.name} has no matrix cores (MFMA or WMMA)"
    if kind not in target.instructions:
        return f"{target.name} has no {kind} matrix instruction"
    return None
