"""What a recipe may pin and the defaults do not build, under the same cases."""

import pytest
from building import built_simulator
from support import FAMILIES, assert_conforms, assert_suite_reaches_every_kernel, suite_cases

PIPELINES = [
    'pipeline = "v1"',
    'pipeline = "v1"\nscheduler = "interwave"',
    'pipeline = "v2"\nstages = 4',
    'pipeline = "v2"\nstages = 2\nscheduler = "interwave"',
    'pipeline = "compute"',
]
CONVOLUTIONS = [
    'tile = "64x64"',
    'tile = "64x64"\nspecialization = "1x1"',
    'tile = "64x64"\nvector_bytes = 4\nspatial_dims = 2',
    'tile = "64x64"\nvector_bytes = 8\nspatial_dims = 1\nlayouts = ["channels_last"]',
    "merge_groups = 2\nspatial_dims = 2",
]


def recipe(family, entries):
    return "".join(f'[[kernels]]\nfamily = "{family}"\n{keys}\n' for keys in entries)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_pipeline_and_scheduler(device, target, family, tmp_path):
    layouts = {"gemm": 'layouts = ["cr"]', "grouped_gemm": 'layouts = ["rc"]', "conv": ""}[family]
    entries = [f'tile = "64x64"\n{layouts}\n{keys}' for keys in PIPELINES]
    pinned = built_simulator(tmp_path, recipe(family, entries), target)
    assert_suite_reaches_every_kernel(pinned, "fp16", family)


def test_every_pipeline_in_every_dtype(device, target, kind, tmp_path):
    entries = [f'tile = "64x64"\nlayouts = ["rc"]\n{keys}' for keys in PIPELINES]
    pinned = built_simulator(tmp_path, recipe("gemm", entries), target, kind)
    cases = [case for case in suite_cases(pinned, kind, "gemm") if case.every_solution]
    assert len(assert_conforms(pinned, kind, cases)) == len(PIPELINES)


def test_narrower_convolutions(device, target, tmp_path):
    pinned = built_simulator(tmp_path, recipe("conv", CONVOLUTIONS), target)
    assert_suite_reaches_every_kernel(pinned, "fp16", "conv")
