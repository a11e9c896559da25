"""What `gemm`, `grouped_gemm` and `conv` can do besides being called."""

import sys
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec

from hipwright.families.shared.selection import Selection, Solution
from hipwright.runtime.arrays import describe
from hipwright.runtime.call import run
from hipwright.runtime.plan import plan
from hipwright.runtime.prepared import Prepared
from hipwright.runtime.request import Request

Parameters = ParamSpec("Parameters")


class Operation(Generic[Parameters]):
    """Each method takes the arguments of the call itself."""

    def __init__(self, request: Callable[Parameters, Request]) -> None:
        self.request = request
        self.name = request.__name__
        update_wrapper(self, request)

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        torch = sys.modules.get("torch")
        if torch and (torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack()):
            from hipwright.families.torch_ops import is_traced, traced

            if is_traced(args, kwargs):
                return traced(self.name, *args, **kwargs)
        return run(self.request(*args, **kwargs))

    def prepare(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Prepared:
        """Check and plan now. Calling the result only launches."""
        return Prepared(self.request(*args, **kwargs))

    def explain(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Selection:
        """Which solution the call would use, and why. Print it. Nothing runs."""
        request = self.request(*args, **kwargs)
        signatures = describe(request.arrays, [], request.stream, [])
        schedule = plan(request, signatures).schedule
        selection: Selection = schedule.selection or Selection(None, [])
        return selection._replace(
            device=repr(schedule.device),
            launches=tuple(kernel.id for kernel in schedule.kernels),
            workspace_bytes=schedule.workspace_bytes,
        )

    def solutions(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> list[Solution]:
        """The solutions that take the problem, best first. `solution=` forces one."""
        return [s for s in self.explain(*args, **kwargs).candidates if s.refusal is None]
