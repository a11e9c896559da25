"""Writes down the problems that a program plans. A cached call never comes here."""

import os
from functools import cache
from pathlib import Path

from hipwright.errors import ArgumentError

LOG_VARIABLE = "HIPWRIGHT_LOG"


def log_problem(problem: str) -> None:
    if problem and (path := os.environ.get(LOG_VARIABLE)):
        _append_once(path, problem)


@cache
def _append_once(path: str, problem: str) -> None:
    try:
        # One write in append mode, so that several processes can share the file.
        with Path(path).open("ab", buffering=0) as file:
            file.write(f"{problem}\n".encode())
    except OSError as error:
        raise ArgumentError(
            f"{path}: {error.strerror}. Set {LOG_VARIABLE} to a file that can be written."
        ) from None
