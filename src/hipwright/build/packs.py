"""Which packs a plan makes, and which kernels go into each."""

import platform
from collections import defaultdict
from typing import NamedTuple

from hipwright.errors import BuildError
from hipwright.recipe.base import Instance
from hipwright.recipe.plan import Plan
from hipwright.runtime import index
from hipwright.targets import TargetId


class PackPlan(NamedTuple):
    target: TargetId
    simulated: bool

    @property
    def name(self) -> str:
        return index.pack_name(self.target, self.simulated)

    def file_of(self, instance: Instance) -> str:
        suffixes = {"hip": ".hsaco", "cuda": ".cubin"}
        return instance.id + (".so" if self.simulated else suffixes[self.target.target.platform])

    def object_of(self, instance: Instance) -> str:
        return f"objects/{self.name}/{self.file_of(instance)}"


def packs_of(plan: Plan) -> dict[PackPlan, list[Instance]]:
    packs: dict[PackPlan, list[Instance]] = defaultdict(list)
    instances = [*plan.instances, *plan.helpers]
    for instance in instances:
        packs[PackPlan(instance.target, False)].append(instance)
    for instance in instances if plan.recipe.simulate else ():
        if instance.target.target.platform == "hip" and (
            not instance.own or instance.own.simulated
        ):
            packs[PackPlan(instance.target, True)].append(instance)
    if any(pack.simulated for pack in packs) and platform.machine() != "x86_64":
        raise BuildError("The simulator runs on x86-64 only. Use a recipe with simulate = false.")
    return dict(packs)
