"""The smoke cases must fail on each of these edits of the kernels, and pass without any."""

import re
import shutil

import pytest
from building import ONE_GEMM, build, simulator_of, use_copy_of_kernels
from support import outcomes, suite_cases

RECIPES = {
    "gemm": ONE_GEMM,
    "grouped_gemm": ONE_GEMM.replace('"gemm"', '"grouped_gemm"'),
    "conv": '[[kernels]]\nfamily = "conv"\ntile = "64x64"',
}
# The family, the files, a pattern, and what replaces its first match.
BUGS = {
    "no barrier after a write": ("gemm", "pipelines/single_buffer.h", r"barrier\(\);", ""),
    "no barrier before a write": (
        "gemm",
        "pipelines/single_buffer.h",
        r"intrawave\) barrier\(\)",
        "intrawave) {}",
    ),
    "no barrier between tiles": (
        "gemm",
        "pipelines/synchronous.h",
        r"(finish\(.*\s+)barrier\(\);",
        r"\1",
    ),
    "no mask on the last of K": ("gemm", "pipelines/feed.h", "load_tile<true>", "load_tile<false>"),
    "a read past the last row": (
        "gemm",
        "operands/strided.h",
        r"panel\.first - 1\)",
        "panel.first)",
    ),
    "a write past the last column": (
        "gemm",
        "epilogue/*",
        r"c >= slab\.cols",
        "c > slab.cols",
    ),
    "two swapped lanes": (
        "gemm",
        "arch/matrix_core.h",
        "return lane % kSize",
        "return (lane ^ 1) % kSize",
    ),
    "truncation to bf16": ("gemm", "arch/portable.h", r" \+ 0x7fffu \+ \(bits >> 16 & 1u\)", ""),
    "ties that round up": ("gemm", "arch/portable.h", r"\(bits >> 16 & 1u\)", "1u"),
    "no saturation": (
        "gemm",
        "epilogue/*",
        r"__builtin_fminf\((__builtin_fabsf\(value\)), largest\)",
        r"\1",
    ),
    "one GELU for the other": ("gemm", "epilogue/*", r"EACH\(gelu\(", "EACH(gelu_tanh("),
    "a counter that is trusted": (
        "gemm",
        "epilogue/*",
        r"if \(\(found \^ zero\) >> kCountBits\)",
        "if (false)",
    ),
    "a share that starts early": (
        "gemm",
        "partitioners/stream_k.h",
        r" \+ min\(worker, shares\.long_shares\)",
        "",
    ),
    "the first batch's B for all": (
        "gemm",
        "operands/strided.h",
        r"b\.batch_stride \? work\.batch",
        "b.batch_stride ? 0",
    ),
    "a tile in the group before": (
        "grouped_gemm",
        "partitioners/groups.h",
        "first_tile <= tile",
        "first_tile < tile",
    ),
    "a fusion on unrouted rows": (
        "grouped_gemm",
        "partitioners/groups.h",
        r"work\.rank = slice;",
        r"\g<0> work.zeroed = false;",
    ),
    "padding that is one short": (
        "conv",
        "operands/image.h",
        r"\) < u32\(geometry_",
        ") <= u32(geometry_",
    ),
    "no dilation": ("conv", "operands/image.h", r" \* axis\.dilation", ""),
}


@pytest.fixture(scope="module")
def statuses(tmp_path_factory):
    """Builds one family with one edit, in one build folder, and runs its smoke cases."""
    folder = tmp_path_factory.mktemp("planted")

    def statuses(family, files="gemm.hip", pattern="^", replacement=""):
        found = [p for p in sorted(kernels.glob(files)) if re.search(pattern, p.read_text())]
        assert found, f"{files} no longer has {pattern}: plant this bug another way"
        source = found[0].read_text()
        try:
            found[0].write_text(re.sub(pattern, replacement, source, count=1))
            build(folder, f"simulate = true\n{RECIPES[family]}")
        finally:
            found[0].write_text(source)
        # A library is loaded once for each path.
        site = shutil.copytree(folder / "site", tmp_path_factory.mktemp("site"), dirs_exist_ok=True)
        device = simulator_of(site, seconds=2)
        return (o.status for o in outcomes(device, "fp16", suite_cases(device, "fp16", family)))

    with pytest.MonkeyPatch.context() as monkeypatch:
        kernels = use_copy_of_kernels(folder / "kernels", monkeypatch)
        yield statuses


@pytest.mark.parametrize("family", RECIPES)
def test_the_unedited_kernels_pass(statuses, family):
    assert set(statuses(family)) == {"passed"}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(statuses, bug):
    assert "failed" in statuses(*BUGS[bug])
