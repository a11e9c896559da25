"""Finds the compiler, and puts it into a build folder under names that hold no path.

So a command is the same in every folder and on every machine, and ccache knows it again.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from hipwright.build.files import write_if_changed
from hipwright.errors import BuildError
from hipwright.families.header import arguments_header
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.model import CompileSettings

Command = list[str]
COMPILER_VARIABLE = "HIPWRIGHT_COMPILER"
# Leaves out what HIP's loader does not read. It does need the global symbols of .symtab.
_LEAN_CODE_OBJECT = "--discard-all --hash-style=sysv -z norelro -z nognustack"


@dataclass(frozen=True)
class Toolchain:
    clang: Command
    lld: Command
    zig_library: Path | None  # its C and C++ headers; None if the compiler finds the system's
    code_object_version: int

    @cached_property
    def version(self) -> str:
        result = subprocess.run([*self.clang, "--version"], capture_output=True, text=True)
        found = re.search(r"[^()\n]*clang version \d[^(\n]*", result.stdout)
        if result.returncode or not found:
            raise BuildError(f"{self.clang[0]} is not a working clang. Choose another compiler.")
        return found[0].strip()

    @property
    def major_version(self) -> int:
        return int(re.findall(r"clang version (\d+)", self.version)[0])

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

    @cached_property
    def ptxas_name(self) -> str:
        """With its version in it, so that Ninja, ccache and the index all see a change."""
        text = subprocess.run([self.ptxas, "--version"], capture_output=True, text=True).stdout
        return "-".join(["ptxas", *re.findall(r"\bV([\d.]+)", text)])

    def install(self, tools: Path, with_ptxas: bool, source_root: Path) -> None:
        """ccache names the files under `source_root` by their path from the build folder."""
        programs = {"clang": self.clang, "ld": self.lld}
        links = {"kernels": kernel_sources(), "zig": self.zig_library}
        # Every step depends on this file, so that none outlives the tools that it was run with.
        identity = json.dumps([self.version, _LEAN_CODE_OBJECT, programs, links], default=str)

        if with_ptxas:
            programs[self.ptxas_name] = [self.ptxas]
        programs["compile"] = ["tools/clang"]
        if ccache := shutil.which("ccache"):
            # It would take a $ in its setting for a variable.
            base = next(p for p in (source_root, *source_root.parents) if "$" not in str(p))
            # By default it would go by the compiler's mtime, which is new in each isolated build.
            check = f"string:{self.version} {_LEAN_CODE_OBJECT}"
            settings = [f"CCACHE_COMPILERCHECK={check}", f"CCACHE_BASEDIR={base}"]
            programs["compile"] = ["env", *settings, ccache, "tools/clang"]
        scripts = {name: f'exec {shlex.join(words)} "$@"' for name, words in programs.items()}
        # For an AMD GPU, the driver runs `lld -flavor gnu ...`.
        scripts["lld"] = f"shift 2\n{scripts['ld']} {_LEAN_CODE_OBJECT}"
        for name, script in scripts.items():
            write_if_changed(tools / name, f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        for name, target in links.items():
            (tools / name).unlink(missing_ok=True)
            if target:
                (tools / name).symlink_to(target)
        write_if_changed(tools / "include" / "arguments.h", arguments_header())
        write_if_changed(tools / "identity", identity)


def find_toolchain(settings: CompileSettings) -> Toolchain:
    choice = os.environ.get(COMPILER_VARIABLE) or settings.compiler
    if choice == "zig":
        spec = find_spec("ziglang")
        if spec is None or spec.origin is None:
            raise BuildError(
                "The compiler is not installed. In hipwright's checkout, run: "
                "pip install '.[build]'"
            )
        home = Path(spec.origin).parent
        zig = str(home / "zig")
        return Toolchain(
            [zig, "clang"], [zig, "ld.lld"], home / "lib", settings.code_object_version
        )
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
