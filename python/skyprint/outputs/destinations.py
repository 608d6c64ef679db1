"""Where output goes: standard output or a file."""

import sys
from pathlib import Path

from ..errors import SkyprintError


class Destination:
    """A file is added to, never replaced. Nothing stays buffered after `write`."""

    def __init__(self, where: str) -> None:
        if "://" in where:
            raise SkyprintError(f"cannot send to {where}: output goes to a file or to -")
        self._name = "standard output" if where == "-" else where
        try:
            self._file = None if where == "-" else Path(where).open("a", encoding="utf-8")  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from error

    def write(self, text: str) -> None:
        # Looked up each time, since a progress bar stands in for it while it shows.
        file = self._file or sys.stdout
        try:
            file.write(text)
            file.flush()
        except OSError as error:
            raise self._failure(error) from error

    def _failure(self, error: OSError) -> SkyprintError:
        return SkyprintError(f"cannot write to {self._name}: {error.strerror}")
