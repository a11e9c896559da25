"""Moves 8-bit floats between the OCP encoding of public checkpoints and gfx942's FNUZ."""

import sys
from typing import Any

import numpy as np

from hipwright import dtypes
from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError, DtypeError
from hipwright.runtime.arrays import numpy_dtype


def convert_fp8(values: Any, scale: Any = 1.0, *, to: str) -> tuple[Any, Any]:
    """Returns new values and a new scale with the same product. `to` is "fnuz" or "ocp".

    Takes fp8 or bf8, from NumPy or PyTorch. To FNUZ the values halve, the scale doubles and nothing
    is rounded; infinities become NaN. To OCP only the smallest numbers lose their last bit.
    """
    source = dtypes.DTYPES.get(str(getattr(values, "dtype", "")).removeprefix("torch."))
    if source is None or source.encoding is None:
        raise DtypeError("convert_fp8 takes an array of 8-bit floats. Cast other arrays directly.")
    if to not in ("fnuz", "ocp"):
        raise ArgumentError(f"to must be 'fnuz' or 'ocp', not {to!r}.")
    scale = 1.0 if scale is None else scale
    if to == source.encoding:
        return values, scale
    target = dtypes.resolve(source.kind, to)
    table, factor = _translation(source, target)
    scale = [each * factor for each in scale] if isinstance(scale, list | tuple) else scale * factor
    if isinstance(values, np.ndarray):
        return table[values.view(np.uint8)].view(numpy_dtype(target)), scale
    torch = sys.modules["torch"]
    converted = torch.empty_like(values, dtype=torch.uint8)
    converted.copy_(torch.from_numpy(table).to(values.device)[values.view(torch.uint8).int()])
    return converted.view(getattr(torch, target.name)), scale


def _translation(source: Dtype, target: Dtype) -> tuple[np.ndarray[Any, Any], float]:
    """The new byte for each old one, and what the scale is multiplied by."""
    factor = 2.0 if target.encoding == "fnuz" else 1.0
    numbers = np.arange(256, dtype=np.uint8).view(numpy_dtype(source)).astype(np.float32) / factor
    return numbers.astype(numpy_dtype(target)).view(np.uint8), factor
