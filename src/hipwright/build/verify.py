"""Checks a pack or a wheel against its index, from the ELF files themselves."""

import ctypes
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from hipwright.build.budgets import listed
from hipwright.build.code_object import read_code_object
from hipwright.build.signature import read_signature
from hipwright.build.unpack import packs_in
from hipwright.errors import BuildError
from hipwright.families.header import ARGUMENTS
from hipwright.runtime.index import (
    INDEX,
    SIMULATOR,
    Kernel,
    Pack,
    module_name,
    pack_name,
)
from hipwright.runtime.structs import fingerprint
from hipwright.targets import TARGETS

# All that a simulated kernel of ours may take from the C library.
_HOST_SYMBOLS = {"memcpy", "memset", "memmove", "exp2f", "log2f"}
_PACK_WHEEL = re.compile(f"_(device|sim)_({'|'.join(TARGETS)})")


def verify_pack(pack: Pack) -> None:
    faults = [f"{kernel.id}: {fault}" for kernel in pack.kernels for fault in _faults(pack, kernel)]
    expected = {INDEX, *(kernel.file for kernel in pack.kernels), *[SIMULATOR] * pack.simulated}
    present = {path.name for path in pack.folder.iterdir()}
    faults += [f"{name} is not in the index" for name in sorted(present - expected)]
    if pack.simulated and SIMULATOR not in present:
        faults.append(f"{SIMULATOR} is missing")
    if not pack.kernels:
        faults.append("it has no kernel")
    if faults:
        raise BuildError(
            f"The {pack.label} kernels fail verification. Fix or rebuild them.{listed(faults)}"
        )


def _faults(pack: Pack, kernel: Kernel) -> Iterator[str]:
    path = pack.folder / kernel.file
    if not path.is_file():
        yield "its code object is missing"
        return
    data = path.read_bytes()
    try:
        code = read_code_object(data)
    except BuildError as error:
        yield str(error)
        return
    if (code.target, code.simulated) != (str(pack.target), pack.simulated):
        yield f"its code is for {'sim:' * code.simulated}{code.target}"
    elif hashlib.sha256(data).hexdigest() != kernel.sha256:
        yield "its code object has changed since it was built"
    if code.version not in (None, pack.build.get("code_object_version")):
        yield f"it has code object version {code.version}"
    if undefined := [name for name in code.undefined if not _is_provided(name, pack, kernel)]:
        yield f"it uses {', '.join(sorted(undefined))}, which nothing defines"
    function = code.functions.get(kernel.symbol)
    if function is None:
        yield f"it has no kernel called {kernel.symbol}"
        return
    if kernel.is_own and kernel.arguments != read_signature(code.signature or b""):
        yield "its parameters are not those in the index"
    elif function.is_empty and kernel.arguments.get("parameters"):
        yield (
            f"it is empty on {pack.target}. If an #if leaves its body out there, say so with "
            "`requires` or `exclude` in its entry"
        )
    if function.wave_size not in (None, pack.target.target.wave_size):
        yield f"its waves have {function.wave_size} lanes"
    if function.argument_bytes != kernel.arguments.get("bytes"):
        yield (
            f"it takes {function.argument_bytes} bytes of arguments, not "
            f"{kernel.arguments.get('bytes')}"
        )
    if "struct" in kernel.arguments and kernel.arguments not in map(
        fingerprint, ARGUMENTS.values()
    ):
        yield "its arguments are not laid out as this hipwright packs them"


def _is_provided(symbol: str, pack: Pack, kernel: Kernel) -> bool:
    if not pack.simulated:
        return False
    return hasattr(ctypes.CDLL("libm.so.6"), symbol) if kernel.is_own else symbol in _HOST_SYMBOLS


def verify_wheel(wheel: Path) -> list[Pack]:
    """Returns the packs that it checked. A host wheel has none."""
    distribution = wheel.name.partition("-")[0]
    with packs_in(wheel) as packs:
        for pack in packs:
            try:
                verify_pack(pack)
            except BuildError as error:
                raise BuildError(f"{wheel.name}: {error}") from None
    names = [f"{module_name(p.package)}_{pack_name(p.target, p.simulated)}" for p in packs]
    if _PACK_WHEEL.search(distribution) and names != [distribution]:
        held = ", ".join(pack.label for pack in packs) or "no kernels"
        raise BuildError(f"{wheel.name} holds {held}, which is not what its name says. Rebuild it.")
    return packs
