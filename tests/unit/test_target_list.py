import pytest
from hypothesis import given
from hypothesis import strategies as st
from properties import quick

import hipwright as hw
from hipwright.dtypes import canonical_name
from hipwright.target_list import parse_targets
from hipwright.targets import TARGETS


def names(text):
    return [str(choice.id) for choice in parse_targets(text)]


@pytest.mark.parametrize(
    "text",
    [
        "gfx942;gfx950",
        "gfx942,gfx950",
        "gfx942 gfx950",
        "gfx942,,gfx950,gfx942",
        " GFX942 ;\tGfx950;\n",
        "AMD Instinct MI300X, mi355x",
        ["gfx942", "gfx950;gfx942"],
    ],
)
def test_every_way_to_write_a_list(text):
    assert names(text) == ["gfx942", "gfx950"]


@pytest.mark.parametrize(
    ("word", "expansion"),
    [
        ("gfx950:sramecc+", "gfx950:sramecc+"),
        ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("gfx950-dcgpu", "gfx950"),
        ("gfx110X-all", "gfx1100 gfx1101 gfx1102 gfx1103"),
        ("gfx1151", "gfx1151"),
        ("gfx11", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"),
        ("gfx12", "gfx1200 gfx1201"),
        ("Radeon RX 7900 XTX", "gfx1100"),
        ("H100", "sm_90a"),
    ],
)
def test_a_word_never_brings_a_target_that_it_does_not_name(word, expansion):
    assert names(word) == expansion.split()


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        ("gfx9999", "Did you mean 'gfx9"),
        ("gfx924", "Did you mean"),
        ("gfx1100:xnack-", "takes no suffix"),
        ("gfx942:xnack", "Did you mean 'xnack"),
        ("gfx942:xnack+:xnack-", "both on and off"),
    ],
)
def test_refusals_have_a_hint(word, hint):
    with pytest.raises(hw.RecipeError, match=hint):
        parse_targets(word)


@quick
@given(st.lists(st.sampled_from([*TARGETS, *",; :+-x", "xnack", "gfx9", "rx", "-all"]) | st.text()))
def test_any_text_is_refused_or_parsed_to_what_parses_the_same(pieces):
    try:
        parsed = names("".join(pieces))
    except hw.RecipeError:
        return
    assert names(parsed) == parsed
    assert {name.partition(":")[0] for name in parsed} <= set(TARGETS)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("half", "fp16"), ("Float16", "fp16"), ("torch.bfloat16", "bf16"), ("e4m3", "fp8")],
)
def test_dtype_spellings(spelling, name):
    assert canonical_name(spelling) == name
