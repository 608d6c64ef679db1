"""Writing a file whole or not at all, so that a full disk or a crash leaves the old one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import SkyprintError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives an empty file to fill, which then takes the place and the permissions of `path`."""
    with _beside(path) as (draft, target):
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def check_writable(path: Path, *inputs: Path) -> None:
    """So that hours of work do not end in a failure to save, or in the loss of an input."""
    with _beside(path) as (draft, target):
        if target.exists() and any(given.exists() and target.samefile(given) for given in inputs):
            raise SkyprintError(f"{path} is an input: name another file to write")
        draft.write_bytes(b"\0")


@contextmanager
def _beside(path: Path) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name[:40]}.{secrets.token_hex(4)}.partial"
    try:
        if path.exists() and not path.is_file():
            raise SkyprintError(f"cannot write {path}: it is a folder or a device, not a file")
        draft.touch(exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SkyprintError(f"cannot write {path}: {error.strerror or error}") from None
