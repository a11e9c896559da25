"""A call's arguments, sorted into what decides its schedule and what only fills it in."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from hipwright.errors import ArgumentError
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Scalar
from hipwright.runtime.view import View

Planner = Callable[[Schedule, dict[str, View], dict[str, Scalar], Any], None]


@dataclass(slots=True, eq=False, repr=False)
class Request:
    """One call. Everything but addresses and the scalars' values decides the schedule."""

    planner: Planner
    arrays: dict[str, Any]  # the names of outputs start with "out"
    scalars: dict[str, float]
    options: Hashable
    device: object
    stream: int | None
    gives_list: bool = False

    def check(self) -> None:
        """What a planner would never notice, since it looks values up by name."""
        if not self.arrays:
            raise ArgumentError("The call has no arrays, so there is nothing to plan.")
        try:
            hash((self.options, self.device))
        except TypeError as error:
            raise ArgumentError(f"An option of the call has the wrong type ({error}).") from None
        if "out" in self.scalars:
            raise ArgumentError("out is a number. Pass an array, or leave it out.")
        for name in (*self.arrays, *self.scalars):
            if name.count("[") > self.gives_list:
                raise ArgumentError(f"{name.rpartition('[')[0]} is a list. Pass it as one array.")


def stream_number(stream: Any) -> int | None:
    """Takes a raw handle, or the stream object of PyTorch, CuPy or cuda.core."""
    if stream is None:
        return None
    number = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if hasattr(number, "__cuda_stream__"):
        number = number.__cuda_stream__()[1]
    if not isinstance(number, int):
        raise ArgumentError(f"{stream!r} is not a stream. Pass its handle, as an integer.")
    return number
