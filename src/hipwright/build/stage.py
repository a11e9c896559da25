"""Gathers one target's fresh code objects into a pack, writes its index, and verifies it."""

import hashlib
import json
import shutil
from pathlib import Path

from hipwright.build.code_object import Function, read_code_object
from hipwright.build.verify import verify_pack
from hipwright.runtime.index import INDEX, SIMULATOR, read_pack
from hipwright.targets import Target, TargetId

_MOST_WAVES_PER_SIMD = 8


def stage(manifest: Path, folder: Path) -> None:
    index = json.loads(manifest.read_text())
    target = TargetId.of(index["target"]).target
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    for kernel in index["kernels"]:
        data = (manifest.parent / kernel["file"]).read_bytes()
        (folder / kernel["file"]).write_bytes(data)
        function = read_code_object(data).functions.get(kernel["symbol"], Function(0))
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
    verify_pack(read_pack(folder))


def _occupancy(target: Target, threads: int, lds_bytes: int, registers: int) -> int:
    """How many workgroups fit on one compute unit, which has four SIMDs."""
    waves = min(target.register_file // max(-(-registers // 8) * 8, 8), _MOST_WAVES_PER_SIMD)
    by_registers = 4 * waves // -(-threads // target.wave_size)
    by_lds = target.lds_bytes_per_cu // max(lds_bytes + target.lds_reserved, 1)
    return max(min(by_registers, by_lds), 1)
