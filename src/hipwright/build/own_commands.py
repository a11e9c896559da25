"""The commands that turn a source of someone's own into a code object."""

import os

from hipwright.build import commands
from hipwright.build.commands import Step
from hipwright.build.packs import PackPlan
from hipwright.build.step import step_command
from hipwright.build.toolchain import Toolchain
from hipwright.errors import BuildError
from hipwright.recipe.base import Instance

_NEEDS_ROCM = (
    "rocWMMA, Composable Kernel and host code in the same file need a ROCm install, and its "
    'compiler or a system clang: set rocm = true in the entry, compiler = "rocm" or the name of '
    "a clang under [compile], and ROCM_PATH unless it is /opt/rocm."
)
_ADVICE = f"note: This was compiled without ROCm, against hipwright's subset of HIP. {_NEEDS_ROCM}"
_TWIN_ADVICE = (
    "note: This is the kernel's CPU twin. If it has inline assembly or a builtin that the "
    "simulator lacks, set simulate = false in its entry."
)
# Zig's libc++ has no __config_site, and is told these instead.
_LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=1", "HAS_MONOTONIC_CLOCK", "HAS_UNICODE"),
    *("HAS_LOCALIZATION", "HAS_WIDE_CHARACTERS", "HAS_RANDOM_DEVICE", "PSTL_BACKEND_SERIAL"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)
# __FILE__, as assert() uses it, would put the folder's name into the code.
_NO_PATHS = ["-Wno-builtin-macro-redefined", "-D__FILE__=__FILE_NAME__"]
_ROCM_HEADERS = {"fp16": "fp16", "bf16": "bf16", "fp8": "fp8", "bf8": "fp8"}


def own_step(toolchain: Toolchain, instance: Instance, simulated: bool, output: str) -> Step:
    assert instance.own
    unit = f"{output}.hip"
    folders = [f"-I{folder}" for folder in (instance.source.parent, *instance.own.include)]
    flags = [*commands.LANGUAGE, "-ferror-limit=4", *_NO_PATHS, *folders]
    if instance.own.rocm:
        flags += _rocm_flags(toolchain, instance)
    else:
        flags += _subset_flags(toolchain, instance)
    if simulated:
        lines = _twin_commands(instance, flags, unit, output)
        on_gpu = PackPlan(instance.target, simulated=False).object_of(instance)
        return Step(output, lines, {unit: _unit(instance)}, _TWIN_ADVICE, on_gpu)
    flags += [*commands.gpu_flags(toolchain, instance.target), *instance.options]
    advice = f"note: {_NEEDS_ROCM}" if instance.own.rocm else _ADVICE
    return Step(
        output, [commands.gpu_compile(flags, unit, output)], {unit: _unit(instance)}, advice
    )


def _unit(instance: Instance) -> str:
    """The parameters are macros for the source alone, so that a header's `N` stays its own."""
    assert instance.own
    headers = ["fp16", "bf16", "fp8"]
    if instance.own.rocm:
        headers = [name for kind, name in _ROCM_HEADERS.items() if kind == instance.dtype]
    lines = [
        *(f"#include <hip/hip_{name}.h>" for name in ("runtime", *headers)),
        '#include "../../tools/kernels/hip/export.h"',
        *(f"#define {name} {value}" for name, value in instance.defines.items()),
        f'#include "{instance.source.name}"',
        f"HW_EXPORT({instance.symbol})",
    ]
    return "\n".join(lines) + "\n"


def _rocm_flags(toolchain: Toolchain, instance: Instance) -> list[str]:
    if toolchain.zig_library:
        raise BuildError(
            f"{instance.family} has rocm = true, and the compiler is zig. {_NEEDS_ROCM}"
        )
    rocm = os.environ.get("ROCM_PATH")
    return [f"--rocm-path={rocm}"] if rocm else []


def _subset_flags(toolchain: Toolchain, instance: Instance) -> list[str]:
    flags = [*commands.NO_ROCM, "-Itools/kernels"]
    flags.append(f"-DHW_WAVE_SIZE={instance.target.target.wave_size}")
    if toolchain.zig_library:
        flags += ["-isystemtools/zig/libcxx/include", *(f"-D_LIBCPP_{word}" for word in _LIBCXX)]
    return flags + commands.libc_flags(toolchain)


def _twin_commands(instance: Instance, flags: list[str], unit: str, output: str) -> list[list[str]]:
    machine = instance.target.target
    flags = [flag for flag in flags if flag not in commands.NO_ROCM]
    flags += [f"-D__{machine.name}__", f"-D__{machine.family.upper()}__", "-ffunction-sections"]
    flags.append(f"-DHW_FP8_FNUZ={int(machine.fp8 == 'fnuz')}")
    flags += ["-fexcess-precision=16", "-Wno-unknown-attributes", "-Wno-pass-failed"]
    # hip/simulated.h lays out LDS by the names of its sections.
    layout = ["--gc-sections", "--sort-section=name", f"@{output}.aliases"]
    return [
        commands.host_compile([*flags, *commands.twin_flags(instance)], unit, output),
        step_command("alias", f"{output}.o", f"{output}.aliases"),
        commands.host_link(output, *layout),
    ]
