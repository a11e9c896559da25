"""Every refusal that hipwright raises. Each message names the cause and the remedy."""

from collections.abc import Iterable


class Error(Exception):
    """Base of all hipwright errors."""


class RecipeError(Error):
    """A recipe, or a list of targets or dtypes, cannot be planned."""


class BuildError(Error):
    """A tool is missing, a compile failed, or a wheel does not hold what it should."""


class ArgumentError(Error, ValueError):
    """The arguments of a call do not describe a problem that can be solved."""


class DtypeError(ArgumentError, TypeError):
    """An array has a dtype, or an fp8 encoding, that the call or the device does not take."""


class NoKernelError(Error):
    """No installed kernel takes this problem on this device."""


class DeviceError(Error):
    """A GPU runtime reported a failure, or a simulated kernel faulted or hung."""


class ValidationError(Error, AssertionError):
    """A result differs from its reference."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them when none is near."""
    from difflib import get_close_matches

    known = list(choices)
    near = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(known)}."
