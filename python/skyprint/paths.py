"""File names as users write them."""

import os
from pathlib import Path

from .errors import SkyprintError


def expanded(name: str | os.PathLike[str]) -> str:
    """No shell expands the ~ in a block's argument, a settings file or `json:~/log`."""
    if "\0" in os.fspath(name):
        raise SkyprintError(f"{name!r:.60} is not the name of a file")
    # pathlib would raise for an unknown user, and drop the ./ that sets a file apart from a radio.
    return os.path.expanduser(name)  # noqa: PTH111


def user_path(name: str | os.PathLike[str]) -> Path:
    return Path(expanded(name))
