"""Gating: turns a recipe into the list of compiles, and a reason for each cell left out."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from hipwright import dtypes
from hipwright.errors import RecipeError
from hipwright.families.shared.entry import FamilyEntry
from hipwright.recipe.base import Entry, Instance, Skip, admits, dtype_names
from hipwright.recipe.model import Recipe
from hipwright.runtime.probe import machine_targets
from hipwright.target_list import Choice, parse_targets
from hipwright.targets import TARGETS, TargetId

TARGET_VARIABLES = ("GPU_TARGETS", "PYTORCH_ROCM_ARCH")
WITHOUT_A_GPU = "gfx942,gfx1100"
MOST_INSTANCES = 1_000_000


@dataclass
class Plan:
    recipe: Recipe
    targets: list[TargetId]
    targets_from: str
    dtypes: list[str]
    instances: list[Instance] = field(default_factory=list)
    helpers: list[Instance] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    # The ids in each (family, target, dtype) cell. Two families may share an instance.
    cells: dict[tuple[str, str, str], set[str]] = field(default_factory=dict)

    @property
    def built_targets(self) -> list[TargetId]:
        return list(dict.fromkeys(instance.target for instance in self.instances))

    def fusions_on(self, target: TargetId) -> dict[str, dict[str, Any]]:
        """By family, the definitions of the recipe's own fusions."""
        offered: dict[str, dict[str, Any]] = {}
        for entry in self.recipe.kernels:
            if isinstance(entry, FamilyEntry) and admits(entry.targets, target):
                offered.setdefault(entry.serves, {}).update(
                    (name, self.recipe.fusions[name].model_dump())
                    for name in entry.fusions
                    if name in self.recipe.fusions
                )
        return offered

    def as_json(self) -> dict[str, Any]:
        def record(instance: Instance) -> dict[str, Any]:
            names = {"id": instance.id, "family": instance.family, "target": str(instance.target)}
            return {
                **names,
                "dtype": instance.dtype,
                **instance.traits,
                "options": instance.options,
            }

        return {
            "targets": list(map(str, self.targets)),
            "instances": list(map(record, self.instances)),
            "helpers": list(map(record, self.helpers)),
            "skipped": [skip._asdict() for skip in self.skipped],
        }


def make_plan(recipe: Recipe, targets: str | None = None, dtypes: str | None = None) -> Plan:
    """`targets` and `dtypes`, as typed on a command line, replace the recipe's own."""
    choices, origin = _choose_targets(recipe, targets)
    try:
        names = dtype_names(dtypes) if dtypes else recipe.dtypes
    except ValueError as error:
        raise RecipeError(str(error)) from None
    plan = Plan(recipe, [choice.id for choice in choices], origin, names)
    _check_size(plan)
    instances: dict[str, Instance] = {}
    helpers: dict[str, Instance] = {}
    for choice in choices:
        before = len(instances)
        for number, entry in enumerate(recipe.kernels, 1):
            try:
                found = list(_expand(plan, entry, choice.id))
            except RecipeError as error:
                raise RecipeError(f"kernels[{number}]: {error}") from None
            options = _Options(recipe, choice.id)
            for instance in found:
                _add(instances, options.applied(instance, entry.options))
            if found:
                helpers.update((i.id, options.applied(i, [])) for i in entry.helpers(choice.id))
        if choice.outright and len(instances) == before:
            raise RecipeError(f"{choice.id} would get no kernel: {_reasons(plan, choice.id)}")
    if not instances:
        raise RecipeError(f"The plan has no kernel: {_reasons(plan, None)}")
    for name in helpers.keys() & instances.keys():
        _add(instances, helpers[name])
    plan.instances, plan.helpers = list(instances.values()), list(helpers.values())
    left_out = {skip[:3]: skip for skip in reversed(plan.skipped)}
    plan.skipped = [skip for cell, skip in reversed(left_out.items()) if cell not in plan.cells]
    return plan


def _choose_targets(recipe: Recipe, given: str | None) -> tuple[list[Choice], str]:
    if given:
        return parse_targets(given), "the command line"
    if recipe.targets is not None:
        return parse_targets(recipe.targets), "the recipe"
    for variable in TARGET_VARIABLES:
        try:
            if choices := parse_targets(os.environ.get(variable, "")):
                return choices, variable
        except RecipeError as error:
            raise RecipeError(f"{variable}: {error}") from None
    if any(name in TARGETS for name in machine_targets()):
        return parse_targets("native"), "this machine's GPUs"
    choices = [Choice(choice.id, outright=False) for choice in parse_targets(WITHOUT_A_GPU)]
    return choices, "the default for a machine with no GPU"


def _check_size(plan: Plan) -> None:
    """Counts without expanding, so that a slip in a matrix costs no time or memory."""
    sizes = [
        len(plan.targets) * len(_dtypes_of(plan, entry)) * entry.cell_size
        for entry in plan.recipe.kernels
    ]
    if sum(sizes) > MOST_INSTANCES:
        raise RecipeError(
            f"kernels[{sizes.index(max(sizes)) + 1}] has {max(sizes):,} combinations, and a plan "
            f"may have {MOST_INSTANCES:,} in all. Shorten its matrix, the dtypes or the targets."
        )


def _dtypes_of(plan: Plan, entry: Entry) -> list[str]:
    return plan.dtypes if entry.takes_dtype else [""]


def _add(known: dict[str, Instance], instance: Instance) -> None:
    other = known.get(instance.id, instance)
    if (instance.own or other.own) and other != instance:
        raise RecipeError(f"Two different kernels would both be {instance.id}. Rename one.")
    known[instance.id] = instance


def _expand(plan: Plan, entry: Entry, target: TargetId) -> Iterator[Instance]:
    kinds = []
    for name in _dtypes_of(plan, entry):
        if reason := _why_not(entry, target, name):
            plan.skipped.append(Skip(entry.label, str(target), dtypes.kind_of(name), reason))
        else:
            kinds.append(dtypes.kind_of(name))
    for name in entry.dtypes or ():
        if dtypes.kind_of(name) not in map(dtypes.kind_of, plan.dtypes):
            reason = f"an entry asks for {name}, which the top-level dtypes leave out"
            plan.skipped.append(Skip(entry.label, str(target), dtypes.kind_of(name), reason))
    for kind in dict.fromkeys(kinds):
        cell = (entry.label, str(target), kind)
        for instance in entry.instances(target, kind, kinds):
            plan.cells.setdefault(cell, set()).add(instance.id)
            yield instance


def _why_not(entry: Entry, target: TargetId, name: str) -> str | None:
    kind = dtypes.kind_of(name)
    narrowed = [n for n in entry.dtypes or () if dtypes.kind_of(n) == kind]
    if not admits(entry.targets, target):
        return f"the entry's targets leave out {target}"
    if kind and entry.dtypes is not None and not narrowed:
        return f"the entry's dtypes leave out {kind}"
    if reason := entry.why_not(target, kind):
        return reason
    own = target.target.fp8
    for spelling in (name, *narrowed[:1]):
        if kind and own and dtypes.resolve(spelling, own).encoding not in (None, own):
            return f"{target.name} has {dtypes.resolve(kind, own)}, not {spelling}"
    return None


def _reasons(plan: Plan, target: TargetId | None) -> str:
    reasons = [skip.reason for skip in plan.skipped if target is None or skip.target == str(target)]
    if not reasons:
        return "the recipe lists no [[kernels]], no dtypes or no targets. Add some."
    return "; ".join(dict.fromkeys(reasons)) + ". Change the targets or the dtypes."


class _Options:
    """The compile options of one target's instances."""

    def __init__(self, recipe: Recipe, target: TargetId) -> None:
        self.settings = recipe.compile
        by_target = (more for key, more in self.settings.targets.items() if admits(key, target))
        self.common = [*self.settings.options, *(option for more in by_target for option in more)]

    def applied(self, instance: Instance, own: list[str]) -> Instance:
        by_pipeline = self.settings.pipelines.get(instance.traits.get("pipeline", ""), [])
        options = (*self.common, *by_pipeline, *own)
        return replace(instance, options=options) if options else instance
