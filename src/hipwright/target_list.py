"""The one parser for lists of targets, wherever they come from."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hipwright.errors import RecipeError, suggestion
from hipwright.targets import TARGETS, TargetId

_SEPARATORS = re.compile(r"[\s,;]+")
# Product names are typed with spaces and brand words: "Radeon RX 7900 XTX".
_BRANDS = re.compile(r"\b(amd|radeon|instinct|nvidia|pro|ai)\s+")
_INSIDE_PRODUCT = re.compile(r"(?<=\brx)\s+(?=\d)|(?<=\d)\s+(?=(xtx|xt|gre)\b)")
# ROCm's own release groups: gfx110X-all, gfx950-dcgpu.
_GROUP_SUFFIX = re.compile(r"-(all|dcgpu|dgpu|igpu)$")

_ALIASES = {"sm_90": "sm_90a", "sm90": "sm_90a", "sm90a": "sm_90a"} | {
    product.lower(): name for name, target in TARGETS.items() for product in target.products
}
_FAMILIES = {
    family: [name for name, target in TARGETS.items() if target.family == family]
    for family in dict.fromkeys(target.family for target in TARGETS.values())
}


class Choice(NamedTuple):
    id: TargetId
    outright: bool  # named itself, and not through a family or `native`


def split_list(items: str | Iterable[str]) -> list[str]:
    """The lower-case words of a list that may use commas, semicolons or spaces."""
    text = (items if isinstance(items, str) else ",".join(items)).lower()
    text = _INSIDE_PRODUCT.sub("", _BRANDS.sub("", " ".join(text.split())))
    return [word for word in _SEPARATORS.split(text) if word]


def parse_targets(items: str | Iterable[str]) -> list[Choice]:
    """Expand names, products, families and `native`, in order and without repeats."""
    outright: dict[TargetId, bool] = {}
    for word in split_list(items):
        for choice in _native() if word == "native" else expand(word):
            outright[choice.id] = outright.get(choice.id, False) or choice.outright
    return [Choice(*item) for item in outright.items()]


def expand(word: str) -> list[Choice]:
    """The targets that one word of a list, other than `native`, stands for."""
    name, features = TargetId.of(word)
    name = _GROUP_SUFFIX.sub("", name)
    name = _ALIASES.get(name, name)
    if name in TARGETS:
        return [Choice(_with_features(name, features), outright=True)]
    members = _FAMILIES.get(name) or [n for n in TARGETS if n[:-1] + "x" == name]
    if not members:
        known = [*TARGETS, *_FAMILIES, *_ALIASES, "native"]
        raise RecipeError(f"Unknown target '{word}'. {suggestion(name, known)}")
    return [Choice(_with_features(member, features), outright=False) for member in members]


def _with_features(name: str, features: tuple[str, ...]) -> TargetId:
    allowed = [feature + sign for feature in TARGETS[name].features for sign in "+-"]
    for feature in features:
        if feature not in allowed:
            hint = suggestion(feature, allowed) if allowed else "It takes no suffix."
            raise RecipeError(f"{name} has no setting ':{feature}'. {hint}")
    if len({feature[:-1] for feature in features}) < len(features):
        raise RecipeError(
            f"'{TargetId(name, features)}' turns a feature both on and off. Keep one."
        )
    return TargetId(name, features)


def _native() -> list[Choice]:
    from hipwright.runtime.probe import machine_targets

    found = [Choice(TargetId(name), False) for name in machine_targets() if name in TARGETS]
    if not found:
        raise RecipeError(
            "'native' means this machine's GPUs, and it has none that hipwright knows. "
            "Name the targets instead, such as gfx942."
        )
    return found
