"""Gathers one target's fresh code objects into a pack, writes its index, and verifies it."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from hipwright.build.budgets import SIMDS_PER_CU, check_kernel_budgets
from hipwright.build.code_object import CodeObject, Function, read_code_object
from hipwright.build.signature import read_signature
from hipwright.build.verify import verify_pack
from hipwright.runtime.index import INDEX, SIMULATOR, pack_name, read_pack
from hipwright.targets import Target, TargetId

_MOST_WAVES_PER_SIMD = 8


def stage(manifest: Path, folder: Path) -> None:
    index = json.loads(manifest.read_text())
    target_id = TargetId.of(index["target"])
    target, gpu_objects = target_id.target, manifest.parents[1] / pack_name(target_id, False)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    for kernel in index["kernels"]:
        data = (manifest.parent / kernel["file"]).read_bytes()
        (folder / kernel["file"]).write_bytes(data)
        code = read_code_object(data)
        if code.signature:
            on_gpu = read_code_object((gpu_objects / f"{kernel['id']}.hsaco").read_bytes())
            kernel |= _told_by_the_compiler(code, on_gpu)
        function = code.functions.get(kernel["symbol"], Function(0))
        kernel["lds_bytes"] = max(kernel["lds_bytes"], function.static_lds_bytes)
        kernel |= {
            "sha256": hashlib.sha256(data).hexdigest(),
            "bytes": len(data),
            "registers": function.registers,
            "scratch_bytes": function.scratch_bytes,
            "workgroups_per_cu": _occupancy(
                target, kernel["threads"], kernel["lds_bytes"], function.registers
            ),
        }
    if index["simulated"]:
        shutil.copyfile(manifest.parents[1] / SIMULATOR, folder / SIMULATOR)
    (folder / INDEX).write_text(json.dumps(index, indent=1) + "\n")
    pack = read_pack(folder)
    verify_pack(pack)
    check_kernel_budgets(pack)


def _told_by_the_compiler(code: CodeObject, on_gpu: CodeObject) -> dict[str, Any]:
    limits = on_gpu.functions[on_gpu.exported or ""]
    return {
        "symbol": code.exported,
        "arguments": read_signature(code.signature or b""),
        "threads": limits.most_threads,
        "lds_bytes": limits.static_lds_bytes,
    }


def _occupancy(target: Target, threads: int, lds_bytes: int, registers: int) -> int:
    """How many workgroups fit on one compute unit."""
    waves = min(target.register_file // max(-(-registers // 8) * 8, 8), _MOST_WAVES_PER_SIMD)
    by_registers = SIMDS_PER_CU * waves // -(-threads // target.wave_size)
    by_lds = target.lds_bytes_per_cu // max(lds_bytes + target.lds_reserved, 1)
    return max(min(by_registers, by_lds), 1)
