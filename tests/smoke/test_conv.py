import numpy as np
import pytest
from building import built_simulator, plan_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from properties import quick
from support import assert_conforms, assert_exact, integers

import hipwright as hw
from hipwright.families.conv import tile_search
from hipwright.families.conv.tiles import Box
from hipwright.families.conv.window import Sweep
from hipwright.runtime.library import library_of
from hipwright.runtime.simulator import Simulator
from hipwright.testing.problems import Conv
from hipwright.testing.suites import Case

CONV = '[[kernels]]\nfamily = "conv"\n'


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def convolved(x, w, groups=1):
    """With 3x3 filters and a padding of 1."""
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:]).astype(np.float64)
    sums = np.einsum("ngchwyx,gkcyx->ngkhw", windows, w.reshape(groups, -1, *w.shape[1:]))
    return sums.reshape(len(x), -1, *x.shape[2:])


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 8, 24])
def test_a_nan_stays_in_its_group_in_every_solution(device, channels):
    x, w = channels_last(integers(2, 8 * channels, 5, 6)), integers(8 * channels, channels, 3, 3)
    x[0, channels, 2, 2] = np.nan
    arguments = {"padding": 1, "groups": 8, "device": device}
    for solution in hw.conv.solutions(x, w, **arguments):
        out = np.full_like(x, np.nan)
        assert_exact(hw.conv(x, w, **arguments, solution=solution, out=out), convolved(x, w, 8))


@pytest.mark.parametrize("channels", [1, 3, 4, 8, 24])
@pytest.mark.parametrize("stride", [1, 2])
def test_an_infinity_reaches_only_the_windows_that_hold_it(device, channels, stride):
    x = np.ones((1, 8 * channels, 9, 13), np.float16)
    w = np.ones((8 * channels, channels, 3, 3), np.float16)
    x[0, 0, 0, 0] = x[0, -1, 4, 7] = np.inf
    expected = convolved(x, w, 8)[..., ::stride, ::stride]
    arguments = {"x": channels_last(x), "w": w, "padding": 1, "stride": stride, "groups": 8}
    for solution in hw.conv.solutions(**arguments, device=device):
        assert_exact(hw.conv(**arguments, solution=solution, device=device), expected)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_infinite_weight_meets_none_of_the_channels_that_pad_a_group(device, channels):
    x = np.ones((1, 8 * channels, 5, 6), np.float16)
    w = np.ones((8 * channels, channels, 3, 3), np.float16)
    w[1, 0, 1, 1] = np.inf
    arguments = {"x": x, "w": w, "padding": 1, "groups": 8, "device": device}
    for solution in hw.conv.solutions(**arguments):
        assert_exact(hw.conv(**arguments, solution=solution), convolved(x, w, 8))


def from_halos(device):
    return [kernel for kernel in library_of(device).of_family("conv") if "run" in kernel.traits]


def test_a_description_names_the_run(device):
    for kernel in from_halos(device):
        assert "{} pixels by {} channels".format(*kernel.traits["run"]) in hw.describe(kernel.id)
        assert "LDS sized for each call" in hw.describe(kernel.id, detailed=True)


def problem_for(kernel, sweeps, **more):
    """With several blocks of channels, of which the last is not full."""
    merged, specialization = kernel.traits["merge_groups"], kernel.traits["specialization"]
    if merged == 1:
        return Conv(3, 3, 3 if specialization == "folded" else 24, 40, sweeps, **more)
    channels = 1 if specialization == "depthwise" else 32 // merged
    return Conv(3, 144 // channels, channels, channels, sweeps, **more)


@pytest.mark.parametrize("halos", [1, 2])
@pytest.mark.parametrize("box", [(1, 1, 1, 1), (1, 2, 3, 2), (2, 1, 4, 1)])
def test_any_tiling_gives_the_same(device, monkeypatch, box, halos):
    only = Box(*np.array(box)[:, None]), np.array([halos])
    monkeypatch.setattr(tile_search, "_candidates", lambda whole: only)
    small = Simulator(device.name, device.target_id, cus=1)
    sweeps = (Sweep(3, 2, 1, 1, 1, 0), Sweep(9, 2, 2, 1, 1, 1), Sweep(9, 3, 1, 1, 1, 1))
    kernels = [kernel for kernel in from_halos(small) if kernel.dtype == "fp16"]
    cases = [Case(problem_for(k, sweeps), {"solution": k.id}) for k in kernels]
    assert len(assert_conforms(small, "fp16", cases, edges=["end"])) == len(kernels) > 0


def test_runs_that_only_hopper_has_by_default(device, target, tmp_path):
    entries = [
        'specialization = "halo"\nmerge_groups = 1\nrun = "5x24"',
        'specialization = "halo"\nmerge_groups = 4\nrun = "4x32"',
        'specialization = "depthwise"\nrun = "10x4"',
        'specialization = "depthwise"\nrun = "3x2"',
    ]
    pinned = built_simulator(tmp_path, "".join(f"{CONV}{keys}\n" for keys in entries), target)
    sweeps = (Sweep(7, 3, 1, 1, 1, 1), Sweep(13, 3, 1, 1, 1, 1))
    cases = [
        Case(problem_for(kernel, sweeps, beta=beta), {"solution": kernel.id})
        for kernel in from_halos(pinned)
        for beta in (None, 2.0)
    ]
    assert len(assert_conforms(pinned, "fp16", cases)) == len(entries)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('run = "4x32"', "needs the specialization"),
        ('specialization = "halo"\nrun = "4x24"', "merge_groups = 1"),
        ('specialization = "depthwise"\nrun = "4x8"', "2 or 4 channels"),
    ],
)
def test_impossible_runs(keys, complaint):
    with pytest.raises(ValueError, match=complaint):
        plan_of(CONV + keys)


def test_a_window_too_large_for_lds_goes_to_the_direct_kernel(device):
    problem = Conv(1, 8, 1, 1, (Sweep(70, 3, 1, 60, 60, 60),) * 2)
    (solution,) = assert_conforms(device, "fp16", [Case(problem)], edges=["end"])
    assert "direct" in solution


@pytest.mark.parametrize("channels", [4, 16])
def test_several_inputs_and_weights_and_padding_that_stays_zero(device, channels):
    x, w = integers(2, 2 * channels, 5, 6), integers(2 * channels, channels, 3, 3)
    operands = {
        "x2": integers(*x.shape, seed=1),
        "shift": integers(2 * channels, seed=2),
        "w2": integers(*w.shape, seed=3),
        "gain": integers(2 * channels, seed=4),
        "skip": integers(*x.shape, seed=5),
    }
    fusion = hw.Fusion("acc - skip", a="a + x2 + shift + 1", b="b * gain + w2", tensors=operands)
    x2, shift, w2, gain, skip = operands.values()
    expected = convolved(x + x2 + shift[:, None, None] + 1, w * gain[:, None, None, None] + w2, 2)
    result = hw.conv(x, w, padding=1, groups=2, fusion=fusion, operands=operands, device=device)
    assert_exact(result, expected - skip)


@st.composite
def sweeps(draw):
    taps, stride, dilation, left, right, spare = (
        draw(st.integers(*limits)) for limits in ((1, 8), (1, 5), (1, 3), (0, 9), (0, 9), (0, 6))
    )
    size = max(dilation * (taps - 1) + 1 - left - right, 1) + spare
    return Sweep(size, taps, stride, dilation, left, right)


@settings(quick, max_examples=30)
@given(
    st.sampled_from([(1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (3, 40)]),
    st.lists(sweeps(), min_size=1, max_size=3),
)
def test_windows_that_are_mostly_padding(device, channels, sweeps):
    problem = Conv(2, 3, *channels, tuple(sweeps), beta=1.0)
    assume(problem.flops < 2e7)
    assert_conforms(device, "fp16", [Case(problem, every_solution=True)], edges=["end"])


@pytest.mark.parametrize("taps", [(4100,), (63, 127), (15, 15, 15)])
def test_the_largest_padded_filters(device, taps):
    problem = Conv(1, 1, 3, 8, tuple(Sweep(n, n, 1, 1, 1, 2) for n in taps))
    assert_conforms(device, "fp16", [Case(problem, every_solution=True)], edges=["end"])


def test_a_1d_operand_is_per_channel_even_if_the_width_would_fit(sim):
    x, w, each = integers(1, 8, 8, 8), integers(8, 8, 3, 3), integers(8)
    fused = {"fusion": "bias", "operands": {"bias": each}}
    result = hw.conv(x, w, each, padding=1, scale_b=each, **fused, device=sim)
    assert_exact(result, (convolved(x, w) + 2) * each[:, None, None])


def test_group_major_input_gives_group_major_output(device):
    stored, w = integers(3, 2, 5, 6, 16), integers(24, 16, 3, 3)
    x = stored.transpose(1, 0, 4, 2, 3)
    result = hw.conv(x, w, padding=1, groups=3, device=device)
    assert result.transpose(1, 0, 3, 4, 2).flags.c_contiguous
    assert_exact(result.reshape(2, 24, 5, 6), convolved(x.reshape(2, 48, 5, 6), w, 3))


def test_channels_last_needs_no_copy_of_the_input(device):
    x, w = (channels_last(integers(*shape)) for shape in ((4, 64, 20, 20), (64, 64, 3, 3)))
    choice = hw.conv.explain(x, w, padding=1, partition="data-parallel", device=device)
    assert (choice.launches, choice.workspace_bytes) == ((choice.chosen.id,), 0)


@pytest.mark.parametrize("channels", [1, 8, 24])
@pytest.mark.parametrize(("size", "copies"), [(3, 0), (31, 1)])
def test_a_large_channels_first_output_is_written_by_a_copy(device, channels, size, copies):
    x, w = integers(2, 48, size, size), integers(48, channels, 3, 3)
    arguments = {"bias": x, "padding": 1, "groups": 48 // channels, "device": device}
    for solution in hw.conv.solutions(x, w, **arguments):
        if "merge_groups" in solution.kernel.traits:
            launches = hw.conv.explain(x, w, **arguments, solution=solution).launches
            assert len(launches) - launches.index(solution.id) == 1 + copies
            result = hw.conv(x, w, **arguments, solution=solution)
            assert_exact(result, convolved(x, w, 48 // channels) + x)


def test_a_solution_says_why_it_does_not_take_a_problem(sim):
    x, w = integers(1, 16, 5, 5), integers(16, 16, 3, 3)
    refused = next(s for s in hw.conv.explain(x, w, device=sim).candidates if "1x1" in s.id)
    with pytest.raises(hw.NoKernelError, match="only 1x1 filters"):
        hw.conv(x, w, solution=refused, device=sim)


def test_an_empty_batch(sim):
    assert hw.conv(integers(0, 8, 5), integers(4, 8, 3), device=sim).shape == (0, 4, 3)


def test_settings_may_be_numpys_numbers(sim):
    x, w = integers(1, 8, 5, 5), integers(8, 4, 3, 3)
    result = hw.conv(x, w, padding=np.array([1, 1]), groups=np.int64(2), device=sim)
    assert_exact(result, convolved(x, w, 2))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"groups": 2}, "must have 16 channels"),
        ({"groups": 0}, "groups takes whole numbers"),
        ({"w": integers(4, 8)}, "1 to 3 spatial axes"),
        ({"stride": 0}, "stride takes whole numbers"),
        ({"stride": 1.5}, "stride takes whole numbers"),
        ({"stride": (1, 1, 1)}, "3 values for 2 spatial axes"),
        ({"padding": -1}, "padding takes whole numbers"),
        ({"padding": "full"}, "'same'"),
        ({"padding": "same", "stride": 2}, "needs a stride of 1"),
        ({"dilation": 3}, "does not fit"),
        ({"bias": integers(3)}, "3 values, for 4 channels"),
    ],
)
def test_refusals(sim, arguments, complaint):
    with pytest.raises(hw.ArgumentError, match=complaint):
        hw.conv(**{"x": integers(1, 8, 5, 5), "w": integers(4, 8, 3, 3)} | arguments, device=sim)
