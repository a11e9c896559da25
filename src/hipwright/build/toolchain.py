"""Finds the compiler, and knows the commands that turn a source into a code object."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from hipwright.errors import BuildError
from hipwright.recipe.base import Instance
from hipwright.recipe.model import CompileSettings

Command = list[str]
COMPILER_VARIABLE = "HIPWRIGHT_COMPILER"
_LANGUAGE = ["-std=c++20", "-O3", "-fno-strict-aliasing", "-Wall", "-Wno-unused", "-nostdinc"]
# F16C does the fp16 conversions, which would otherwise need a support library.
_HOST = ["--target=x86_64-linux-gnu", "-march=x86-64-v3", "-fPIC", "-fvisibility=hidden"]
_HOST += ["-fno-exceptions", "-fno-rtti", "-fno-math-errno", "-fno-stack-protector"]


@dataclass(frozen=True)
class Toolchain:
    clang: Command
    lld: Command
    libc_headers: list[Path] | None  # None if the compiler finds the system's
    code_object_version: int

    @cached_property
    def version(self) -> str:
        result = subprocess.run([*self.clang, "--version"], capture_output=True, text=True)
        if result.returncode or "clang version" not in result.stdout:
            raise BuildError(f"{self.clang[0]} is not a working clang. Choose another compiler.")
        return result.stdout.splitlines()[0].split(" (")[0]

    @cached_property
    def ptxas(self) -> str:
        spec = find_spec("nvidia")
        folders = (
            [Path(root, "cu13", "bin") for root in spec.submodule_search_locations or ()]
            if spec
            else []
        )
        found = shutil.which(
            "ptxas", path=os.pathsep.join([*map(str, folders), *os.get_exec_path()])
        )
        if not found:
            raise BuildError(
                "Building for sm_90a needs NVIDIA's ptxas. Put it on PATH, or run: "
                "pip install 'nvidia-cuda-nvcc>=13,<14'"
            )
        return found

    def compile_for_gpu(
        self, instance: Instance, includes: list[Path], output: str
    ) -> list[Command]:
        """`tools/lld` must be there, under the folder in which the commands run."""
        common = [*self.clang, *_LANGUAGE, "-nogpuinc", "-nogpulib", "-fuse-cuid=none"]
        common += [f"--offload-arch={instance.target}", *_inputs(instance, includes, output)]
        if instance.target.target.platform == "cuda":
            ptx = ["--cuda-device-only", "--cuda-feature=+ptx84", "-Wno-unknown-cuda-version", "-S"]
            return [
                [
                    *common,
                    *ptx,
                    *instance.options,
                    "-x",
                    "cuda",
                    str(instance.source),
                    "-o",
                    f"{output}.ptx",
                ],
                [self.ptxas, f"-arch={instance.target}", f"{output}.ptx", "-o", output],
            ]
        hip = ["--offload-device-only", "--no-gpu-bundle-output", "-B", "tools", "-c"]
        hip += [f"-mcode-object-version={self.code_object_version}"]
        return [[*common, *hip, *instance.options, "-x", "hip", str(instance.source), "-o", output]]

    def compile_for_simulator(
        self, instance: Instance, includes: list[Path], output: str
    ) -> list[Command]:
        # Other options may name the GPU's features, which the CPU's compiler would refuse.
        macros = [o for o in instance.options if o.startswith(("-D", "-U", "-I")) and o[2:]]
        flags = [*_LANGUAGE, "-O2", f'-DHW_TARGET="{instance.target}"', *macros]
        return self._shared_library(
            instance.source, [*flags, *_inputs(instance, includes, output)], output
        )

    def compile_simulator(self, sources: Path, output: str) -> list[Command]:
        flags = ["-std=c++20", "-O3", f"-I{sources}", *_dependency_file(output)]
        if self.libc_headers is not None:
            flags += [
                "-nostdinc",
                "-D__GLIBC_MINOR__=17",
                *(f"-isystem{path}" for path in self.libc_headers),
            ]
        return self._shared_library(sources / "simulator" / "scheduler.cpp", flags, output)

    def _shared_library(self, source: Path, flags: list[str], output: str) -> list[Command]:
        return [
            [*self.clang, *_HOST, *flags, "-c", "-x", "c++", str(source), "-o", f"{output}.o"],
            [*self.lld, "-shared", "-Bsymbolic", "--strip-all", f"{output}.o", "-o", output],
        ]


def _inputs(instance: Instance, includes: list[Path], output: str) -> list[str]:
    defines = (f"-D{name}={value}" for name, value in instance.defines.items())
    return [*(f"-I{path}" for path in includes), *defines, *_dependency_file(output)]


def _dependency_file(output: str) -> list[str]:
    # -MD writes nothing in a device-only compile.
    words = ["-dependency-file", f"{output}.d", "-MT", output]
    return [part for word in words for part in ("-Xclang", word)]


def find_toolchain(settings: CompileSettings) -> Toolchain:
    choice = os.environ.get(COMPILER_VARIABLE) or settings.compiler
    if choice == "zig":
        spec = find_spec("ziglang")
        if spec is None or spec.origin is None:
            raise BuildError(
                "The compiler is not installed. In hipwright's checkout, run: pip "
                "install '.[build]'"
            )
        home = Path(spec.origin).parent
        libc = ("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any")
        headers = [home / "lib/include", *(home / "lib/libc/include" / name for name in libc)]
        zig = str(home / "zig")
        return Toolchain([zig, "clang"], [zig, "ld.lld"], headers, settings.code_object_version)
    if choice == "rocm":
        choice = str(Path(os.environ.get("ROCM_PATH") or "/opt/rocm", "llvm", "bin", "clang"))
    clang = shutil.which(choice)
    if clang is None:
        raise BuildError(
            f"There is no compiler '{choice}'. Install it, or choose the compiler 'zig'."
        )
    lld = Path(clang).resolve().with_name("ld.lld")
    if not lld.exists():
        raise BuildError(f"{clang} has no linker beside it. Install the lld of the same version.")
    return Toolchain([str(Path(clang).absolute())], [str(lld)], None, settings.code_object_version)
