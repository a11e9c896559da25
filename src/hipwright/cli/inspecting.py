"""inspect"""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from hipwright.build.k_loop import k_loop
from hipwright.build.unpack import packs_in
from hipwright.cli.output import print_table, size_text
from hipwright.cli.planning import AsJson
from hipwright.errors import NoKernelError, suggestion
from hipwright.runtime.index import Kernel, Pack, installed_packs

_LOOP_TITLE = "Static counts of one wave's K loop, from the machine code. They are not timings."
_LOOP_COLUMNS = [
    *("matrix", "LDS reads", "LDS writes", "global loads", "waits", "other"),
    *("non-matrix/MFLOP", "waves/SIMD", "scratch"),
]


def _kernel_record(pack: Pack, kernel: Kernel) -> dict[str, Any]:
    loop = k_loop(pack, kernel)
    return kernel._asdict() | {"static_k_loop": loop and loop._asdict()}


def _record(pack: Pack) -> dict[str, Any]:
    return {
        "package": pack.package,
        "target": str(pack.target),
        "simulated": pack.simulated,
        "build": pack.build,
        "fusions": pack.fusions,
        "skipped": pack.skipped,
        "kernels": [_kernel_record(pack, kernel) for kernel in pack.kernels],
    }


def _print_pack(pack: Pack) -> None:
    size = size_text(sum(kernel.bytes for kernel in pack.kernels))
    print(
        f"{pack.package} for {pack.label}: {len(pack.kernels)} kernels, {size}, by "
        f"{pack.build.get('compiler')}"
    )
    if pack.simulated:
        print("The same kernels, compiled for the CPU.\n")
        return
    print_table(
        ["kernel", "threads", "registers", "LDS bytes", "scratch", "workgroups/CU", "code bytes"],
        (
            [
                k.id,
                k.threads,
                k.registers,
                k.lds_bytes,
                k.scratch_bytes,
                k.workgroups_per_cu,
                k.bytes,
            ]
            for k in pack.kernels
        ),
    )
    print()
    if loops := [[k.id, *loop] for k in pack.kernels if (loop := k_loop(pack, k))]:
        print(_LOOP_TITLE)
        print_table(["kernel", *_LOOP_COLUMNS], loops)
        print()


def _declaration(kernel: Kernel) -> str:
    types = ", ".join(parameter["type"] for parameter in kernel.arguments["parameters"])
    return f"{kernel.family}({types}), for blocks of up to {kernel.threads} threads"


def inspect(
    wheel: Annotated[Path | None, typer.Argument(help="Without one: what is installed.")] = None,
    kernel: Annotated[
        str | None, typer.Option(help="Describe one instance, as a recipe entry.")
    ] = None,
    package: Annotated[str, typer.Option(help="Whose installed kernels to list.")] = "hipwright",
    as_json: AsJson = False,
) -> None:
    """List kernels with their registers, LDS, size and K loop."""
    from hipwright.families.shared.describe import detailed_account

    with packs_in(wheel) if wheel else nullcontext(installed_packs(package)) as packs:
        if kernel:
            known = {
                k.id: (pack, k)
                for pack in packs[::-1]
                for k in pack.kernels
                if "b_dtype" in k.traits or k.is_own
            }
            if kernel not in known:
                raise NoKernelError(f"There is no kernel '{kernel}'. {suggestion(kernel, known)}")
            pack, found = known[kernel]
            if as_json:
                print(json.dumps(_kernel_record(pack, found)))
            else:
                print(_declaration(found) if found.is_own else detailed_account(pack, found))
                if loop := k_loop(pack, found):
                    counts = (f"{name}: {n}" for name, n in zip(_LOOP_COLUMNS, loop, strict=True))
                    print(f"# {_LOOP_TITLE}\n# {', '.join(counts)}")
        elif as_json:
            print(json.dumps({"packs": list(map(_record, packs))}))
        else:
            for pack in packs:
                _print_pack(pack)
            if not packs:
                print(f"{wheel.name} holds no kernels." if wheel else "No kernels are installed.")
