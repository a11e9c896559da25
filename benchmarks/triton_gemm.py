"""The peer of the build benchmark: compiles one GEMM ahead of time, and prints what that cost."""

import json
import resource
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


def matmul(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
) -> None:
    """Both operands contiguous in K, which has no mask. One output type, and no fusion."""
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    cols = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    depth = tl.arange(0, TILE_K)
    from_a = a + (rows % m)[:, None] * k + depth[None, :]
    from_b = b + (cols % n)[None, :] * k + depth[:, None]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for _ in range(0, k, TILE_K):
        sums = tl.dot(tl.load(from_a), tl.load(from_b), sums)
        from_a += TILE_K
        from_b += TILE_K
    inside = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(out + rows[:, None] * n + cols[None, :], sums.to(tl.float16), inside)


def _cpu_seconds() -> float:
    return sum(
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )


def main(target: str, wave_size: int, waves: int, tile: list[int]) -> None:
    sizes = dict(zip(("TILE_M", "TILE_N", "TILE_K"), tile, strict=True))
    signature = (
        dict.fromkeys(("a", "b", "out"), "*fp16")
        | dict.fromkeys("mnk", "i32")
        | dict.fromkeys(sizes, "constexpr")
    )
    aligned = {(position,): [["tt.divisibility", 16]] for position in range(6)}
    source = ASTSource(triton.jit(matmul), signature, sizes, aligned)
    triton.runtime.cache.triton_key()  # hashes its own installation, once a process
    start = _cpu_seconds()
    kernel = triton.compile(source, GPUTarget("hip", target, wave_size), {"num_warps": waves})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([_cpu_seconds() - start, peak, len(kernel.asm["hsaco"]), triton.__version__]))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), list(map(int, sys.argv[4:])))
