"""The commands that turn one of hipwright's sources into a code object.

They run in the build folder, where `Toolchain.install` has made `tools`.
"""

import os
from collections.abc import Mapping
from typing import NamedTuple

from hipwright.build.toolchain import Command, Toolchain
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.base import Instance
from hipwright.targets import TargetId

LANGUAGE = ["-std=c++20", "-O3", "-fno-strict-aliasing", "-Wall", "-Wno-unused"]
NO_ROCM = ["-nogpuinc", "-nogpulib"]
_OUR_HEADERS = ["-nostdinc", "-Itools/kernels", "-Itools/include"]
# F16C does the fp16 conversions, which would otherwise need a support library.
_HOST = ["--target=x86_64-linux-gnu", "-march=x86-64-v3", "-fPIC", "-fvisibility=hidden"]
_HOST += ["-fno-exceptions", "-fno-rtti", "-fno-math-errno", "-fno-stack-protector"]
# Our kernels are vectorised by hand, so these passes would only take time.
_NO_VECTORIZERS = ["-fno-vectorize", "-fno-slp-vectorize"]
# LLVM would take our exp2 and log2 for OpenCL's, by their names, and use slower ones.
_NO_OPENCL = ["-mllvm", "-amdgpu-simplify-libcall=0"]
_ZIG_LIBC = ("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any")


class Step(NamedTuple):
    """How to make one object."""

    output: str
    commands: list[Command]
    inputs: Mapping[str, str] = {}  # files to write first, by name
    advice: str = ""  # for when it fails
    after: str = ""  # an object whose failure would say more


def gpu_flags(toolchain: Toolchain, target: TargetId) -> list[str]:
    common = ["-fuse-cuid=none", f"--offload-arch={target}"]
    if target.target.platform == "cuda":
        ptx = ["--cuda-device-only", "--cuda-feature=+ptx84", "-Wno-unknown-cuda-version"]
        return [*common, *ptx, f"--ptxas-path=tools/{toolchain.ptxas_name}", "-x", "cuda"]
    hip = ["--offload-device-only", "--no-gpu-bundle-output", "-B", "tools", "-x", "hip"]
    return [*common, *hip, f"-mcode-object-version={toolchain.code_object_version}"]


def gpu_compile(flags: list[str], source: str, output: str) -> Command:
    # In a device-only compile -MF alone writes nothing, but ccache goes by it.
    depend = ["-MD", "-MF", f"{output}.d"]
    for word in ("-dependency-file", f"{output}.d", "-MT", output):
        depend += ["-Xclang", word]
    quiet = "-Wno-unused-command-line-argument"
    return ["tools/compile", *flags, *depend, quiet, "-c", source, "-o", output]


def host_compile(flags: list[str], source: str, output: str) -> Command:
    depend = ["-MD", "-MF", f"{output}.d", "-MT", output]
    return [
        "tools/compile",
        *_HOST,
        *flags,
        *depend,
        "-x",
        "c++",
        "-c",
        source,
        "-o",
        f"{output}.o",
    ]


def host_link(output: str, *flags: str) -> Command:
    return ["tools/ld", "-shared", "-Bsymbolic", "--strip-all", *flags, f"{output}.o", "-o", output]


def twin_flags(instance: Instance) -> list[str]:
    # Other options may name the GPU's features, which the CPU's compiler would refuse.
    kept = [o for o in instance.options if o.startswith(("-D", "-U", "-I", "-std=")) and o[2:]]
    return ["-O2", f'-DHW_TARGET="{instance.target}"', *kept]


def libc_flags(toolchain: Toolchain) -> list[str]:
    if toolchain.zig_library is None:
        return []
    folders = ["include", *(f"libc/include/{name}" for name in _ZIG_LIBC)]
    return ["-nostdinc", "-D__GLIBC_MINOR__=17", *(f"-isystemtools/zig/{f}" for f in folders)]


def built_in_flags(toolchain: Toolchain, target: TargetId, simulated: bool) -> list[str]:
    if simulated:
        return _NO_VECTORIZERS
    if target.target.platform == "cuda":
        # One lambda left out of line would put a tile's sums in memory.
        return ["-mllvm", "-inline-threshold=100000"]
    flags = ["-O2", *_NO_VECTORIZERS, *_NO_OPENCL]
    if target.target.matrix == "mfma":
        # In its usual order, the allocator cannot keep sums in place if they fill the accumulators.
        # With one dash, ccache would take this for -g, and then miss from any other folder.
        flags += ["-mllvm", "--greedy-reverse-local-assignment"]
        if toolchain.major_version <= 19:
            # It would compare bytes of scalar registers in a way that AMD's emulator misreads.
            flags += ["-mllvm", "-amdgpu-sdwa-peephole=0"]
    return flags


def built_in_step(toolchain: Toolchain, instance: Instance, simulated: bool, output: str) -> Step:
    source = f"tools/kernels/{os.path.relpath(instance.source, kernel_sources())}"
    defines = (f"-D{name}={value}" for name, value in instance.defines.items())
    flags = [*LANGUAGE, *_OUR_HEADERS, *defines]
    own = built_in_flags(toolchain, instance.target, simulated)
    if simulated:
        flags += [*twin_flags(instance), *own]
        return Step(output, [host_compile(flags, source, output), host_link(output)])
    flags += [*own, *NO_ROCM, *gpu_flags(toolchain, instance.target), *instance.options]
    return Step(output, [gpu_compile(flags, source, output)])


def simulator_step(toolchain: Toolchain, output: str) -> Step:
    flags = ["-std=c++20", "-O3", "-Itools/kernels", *libc_flags(toolchain)]
    source = "tools/kernels/simulator/scheduler.cpp"
    return Step(output, [host_compile(flags, source, output), host_link(output)])


def common_flags(toolchain: Toolchain, target: TargetId, simulated: bool) -> list[str]:
    """What all of a pack's compiles share, for its record."""
    return [*_HOST, *LANGUAGE, "-O2"] if simulated else [*LANGUAGE, *gpu_flags(toolchain, target)]
