"""The defaults and limits of a matrix kernel on AMD GPUs."""

from collections.abc import Iterator
from typing import Any

from hipwright.families.shared.algorithm import CHUNK_BYTES, STAGING_BYTES, Operands, Tiling
from hipwright.targets import Target

_EPILOGUE_REGISTERS = 72
_ROW_PADDING = 20  # bytes; see kernels/pipelines/lds_tile.h


def amd_tiling(
    tile: tuple[int, int, int], pins: dict[str, Any], target: Target, operands: Operands
) -> tuple[Tiling, Iterator[str]]:
    m, n, k = tile
    k_bytes, wave = k * operands.element_size, target.wave_size
    pipeline, stages = pins.get("pipeline", "v2"), pins.get("stages", 1)
    tallest = 128 if wave == 64 else 64
    # Only the compute pipeline keeps a SIMD busy with a single wave, which is all that then fits.
    widest = tallest if pipeline == "compute" and m >= 256 else 64
    wave_m, wave_n = pins.get("wave_tile") or (
        min(max(m // 2, min(m, 32)), tallest),
        min(max(n // (2 if m > 32 else 4), min(n, 32)), widest),
    )
    scheduler = pins.get("scheduler", "intrawave")
    threads = max(m // wave_m, 1) * max(n // wave_n, 1) * wave
    buffers = 2 if pipeline == "compute" else 1
    transposed_rows = m * (not operands.a_along_k) + n * (not operands.b_along_k)
    padding = transposed_rows * _ROW_PADDING * (wave == 32 and k_bytes == 64)
    lds_bytes = max(buffers * ((m + n) * k_bytes + padding), threads * STAGING_BYTES)

    step_bytes = (
        64
        if wave == 64
        else 32 // (2 if target.matrix == "wmma11" and operands.element_size == 1 else 1)
    )
    copies = 2 if target.matrix == "wmma11" else 1
    fragment_bytes = 3 * k_bytes // 2 if pipeline == "compute" else step_bytes
    in_loop = (
        stages * (m + n) * k_bytes // threads + (wave_m + wave_n) * fragment_bytes * copies // wave
    )
    registers = wave_m * wave_n // wave + max(in_loop // 4 + 24, _EPILOGUE_REGISTERS)

    def faults() -> Iterator[str]:
        if pipeline == "specialized" or pins.get("cluster", 1) > 1:
            yield "clusters and the specialized pipeline are Hopper's; use v1, v2 or compute"
        if scheduler == "interwave" and pipeline == "compute":
            yield "the compute pipeline is intrawave only; use v1 or v2 for interwave"
        if stages > 1 and pipeline != "v2":
            yield "only the v2 pipeline takes several stages"
        if lds_bytes > target.lds_bytes:
            yield f"it needs {lds_bytes} bytes of LDS and a workgroup has {target.lds_bytes}"
        if k_bytes < max(step_bytes, 32) or k_bytes & (k_bytes - 1):
            yield (
                f"K must be a power of two, at least {max(step_bytes, 32) // operands.element_size}"
            )
        if m % wave_m or n % wave_n or wave_m % 16 or wave_n % (wave // 2):
            yield (
                f"the {wave_m}x{wave_n} wave tile must divide it, and be a multiple of "
                f"16x{wave // 2}"
            )
        if threads > 1024:
            yield f"it needs {threads} threads and a workgroup has 1024"
        if registers > min(target.registers, target.register_file // -(-threads // (4 * wave))):
            yield f"a lane would need about {registers} registers; use a smaller wave tile or K"
        for rows, along_k, piece in (
            (m, operands.a_along_k, operands.gather_bytes or CHUNK_BYTES),
            (n, operands.b_along_k, CHUNK_BYTES),
        ):
            pieces, rest = divmod(rows * k_bytes // piece, threads)
            if rest or (threads % (k_bytes // piece) if along_k else k % pieces or rows % 32):
                yield f"{threads} threads cannot share the loads of {rows} rows evenly"

    fits_twice = 2 * lds_bytes <= target.lds_bytes_per_cu and 2 * registers <= target.register_file
    defines = {"HW_WAVES_PER_SIMD": 2 if fits_twice and wave == 64 and threads <= 512 else 1}
    tiling = Tiling(
        tile, (wave_m, wave_n), pipeline, scheduler, stages, 1, threads, lds_bytes, defines
    )
    return tiling, faults()
