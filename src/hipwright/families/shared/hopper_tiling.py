"""The defaults and limits of a matrix kernel on Hopper."""

from collections.abc import Iterator
from typing import Any

from hipwright.families.shared.algorithm import STAGING_BYTES, Operands, Tiling
from hipwright.targets import Target

WARPGROUP = 128
_QUEUE_BYTES = 320  # of partitioners/scouted.h


def hopper_tiling(
    tile: tuple[int, int, int], pins: dict[str, Any], target: Target, operands: Operands
) -> tuple[Tiling, Iterator[str]]:
    m, n, k = tile
    cluster = pins.get("cluster", 2 if m * n > 128 * 256 else 1)
    rows = m // cluster
    scheduler = pins.get("scheduler", "intrawave")
    teams = 2 if scheduler == "interwave" else 1
    wave_m, wave_n = pins.get("wave_tile") or (max(rows * teams // 2, 64), n)
    consumers = max(rows // wave_m, 1) * teams
    stage_bytes = (rows + n) * k * operands.element_size + 16
    slab_cols = 64 if n > 32 else 32
    staging = consumers * WARPGROUP * STAGING_BYTES * slab_cols // 16 + _QUEUE_BYTES
    stages = pins.get("stages") or max(min((target.lds_bytes - staging) // stage_bytes, 16), 2)
    lds_bytes = stages * stage_bytes + staging
    threads = (consumers + 1) * WARPGROUP

    promotes = operands.element_size == 1 and operands.kind != "int8"
    sums = wave_m * wave_n // WARPGROUP
    needed = sums + max(slab_cols, 32 + promotes * wave_n // 2)
    producer = 120 if operands.gather_bytes else 24
    twice = 2 * (lds_bytes + target.lds_reserved) <= target.lds_bytes_per_cu
    resident = (
        2 if twice and 2 * (producer + consumers * (needed + 24)) <= target.register_file else 1
    )
    at_launch = target.register_file // (resident * (consumers + 1)) // 8 * 8
    consumer = min(((consumers + 1) * at_launch - producer) // consumers // 8 * 8, target.registers)
    trades = at_launch < consumer

    def faults() -> Iterator[str]:
        if pins.get("pipeline", "specialized") != "specialized":
            yield "Hopper's only pipeline is specialized"
        if k * operands.element_size != 128:
            yield f"K must be {128 // operands.element_size}"
        if n % 16 or n > 256 or (not operands.b_along_k and n // cluster % 64):
            yield "N must be a multiple of 16 up to 256, and of 64 a workgroup if B is row-major"
        if wave_n != n or wave_m % 64 or m * teams != consumers * wave_m * cluster or consumers > 2:
            yield (
                "a workgroup's rows must be one or two wave tiles, each a multiple of "
                "64 by all of N; and one, for interwave"
            )
        if lds_bytes > target.lds_bytes or stages < 2:
            yield (
                f"it needs at least 2 stages within {target.lds_bytes} bytes of LDS, not {stages} "
                f"in {lds_bytes}"
            )
        if needed > consumer or rows > 256:
            yield f"a lane would need about {needed} registers; use a smaller tile"
        if operands.gather_bytes and cluster > 1:
            yield "a gathered input cannot be shared by a cluster"

    defines = {
        "HW_TEAMS": teams,
        "HW_WORKGROUPS_PER_CU": resident,
        "HW_PRODUCER_REGISTERS": producer * trades,
        "HW_CONSUMER_REGISTERS": consumer * trades,
    }
    tiling = Tiling(
        tile,
        (wave_m, wave_n),
        "specialized",
        scheduler,
        stages,
        cluster,
        threads,
        lds_bytes,
        defines,
    )
    return tiling, faults()
