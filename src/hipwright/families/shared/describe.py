"""Accounts of a kernel instance: a line, or a recipe entry that builds the same one."""

import json
from typing import Any

from hipwright.errors import NoKernelError, suggestion
from hipwright.runtime.index import Kernel, Pack, installed_packs
from hipwright.runtime.library import PROVIDERS

_NOT_IN_RECIPES = ("b_dtype",)


def describe(solution: Any, detailed: bool = False) -> str:
    """Takes an installed instance's id, or one of an operation's `solutions`."""
    wanted = getattr(solution, "id", solution)
    # The last one wins: a device's pack, of the first package that has the kernel.
    packs = [pack for package in PROVIDERS[::-1] for pack in installed_packs(package)]
    packs.sort(key=lambda pack: not pack.simulated)
    known = {k.id: (pack, k) for pack in packs for k in pack.kernels if k.dtype and not k.is_own}
    if wanted not in known:
        raise NoKernelError(
            f"No installed kernel has the id '{wanted}'. {suggestion(str(wanted), known)}"
        )
    return detailed_account(*known[wanted]) if detailed else brief_account(known[wanted][1])


def brief_account(kernel: Kernel) -> str:
    traits = kernel.traits
    b_dtype = traits.get("b_dtype", kernel.dtype)
    what = f"{kernel.dtype}{f' x {b_dtype}' * (b_dtype != kernel.dtype)} {kernel.family}"
    if "spatial_dims" in traits:
        what += f", up to {traits['spatial_dims']}D, {traits['specialization']}"
    if "layouts" in traits:
        what += f", {' or '.join(traits['layouts'])}"
    if "tile" not in traits:
        run = ", runs of {} pixels by {} channels".format(*traits["run"]) if "run" in traits else ""
        return f"{what}: {traits['merge_groups']} group(s) at a time{run}"
    tile, wave_tile = ("x".join(map(str, traits[key])) for key in ("tile", "wave_tile"))
    return (
        f"{what}: {tile} tile, {wave_tile} a wave, {traits['pipeline']} pipeline, "
        f"{traits['scheduler']}"
    )


def detailed_account(pack: Pack, kernel: Kernel) -> str:
    keys = {
        "family": kernel.family,
        "targets": [str(pack.target)],
        "dtypes": list(dict.fromkeys((kernel.dtype, kernel.traits["b_dtype"]))),
        **{key: value for key, value in kernel.traits.items() if key not in _NOT_IN_RECIPES},
    }
    lds = (
        "LDS sized for each call" if "run" in kernel.traits else f"{kernel.lds_bytes} bytes of LDS"
    )
    resources = f"{kernel.threads} threads, {lds}"
    if not pack.simulated:
        resources += (
            f", {kernel.registers} registers, {kernel.scratch_bytes} bytes of scratch, "
            f"{kernel.workgroups_per_cu} workgroup(s) a CU, {kernel.bytes} bytes of code"
        )
    comments = (kernel.id, brief_account(kernel), resources)
    lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items())
    return "\n".join((*(f"# {comment}" for comment in comments), "[[kernels]]", *lines))
