"""The arrays of an `.npz`, mapped from disk. NumPy's own reader takes each whole into memory."""

import lzma
import math
import shutil
import tempfile
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import SkyprintError

# NumPy's stubs leave this module untyped.
_npy: Any = np.lib.format
# zipfile has a RuntimeError for a password, and for a compression that it lacks.
_OF_A_BAD_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_OF_A_BAD_HEADER = (SyntaxError, TypeError, IndexError, tokenize.TokenError)
_CHUNK = 1 << 20


def map_arrays(
    path: Path, needed: Collection[str], optional: Collection[str]
) -> dict[str, NDArray[Any]]:
    """Those of the named arrays that the file has, in whatever case it spells them."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            entries = {PurePosixPath(e.filename).stem.lower(): e for e in archive.infolist()}
            if missing := [key for key in needed if key not in entries]:
                raise ValueError(f"it lacks `{missing[0]}`, and has {sorted(entries)!s:.200}")
            wanted = [key for key in (*needed, *optional) if key in entries]
            return {key: _mapped(key, archive, entries[key], file) for key in wanted}
    except (*_OF_A_BAD_ZIP, *_OF_A_BAD_HEADER) as error:
        raise SkyprintError(f"{path} is not a --record folder or a whole .npz: {error}") from None
    except (ValueError, OverflowError) as error:
        raise SkyprintError(f"{path}: {error}") from None
    except OSError as error:
        raise SkyprintError(f"cannot read {path}: {error.strerror or error}") from None


def _mapped(
    key: str, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, file: IO[bytes]
) -> NDArray[Any]:
    """Reading a member to its end has zipfile test its checksum."""
    with archive.open(entry) as member:
        shape, order, dtype = _header(member)
        if dtype.hasobject:
            remedy = "cut the bursts to one length" if key == "iq" else "save it with .astype(str)"
            raise ValueError(f"`{key}` holds Python objects, which only a pickle loads: {remedy}")
        size, header_size = math.prod(shape) * dtype.itemsize, member.tell()
        if size != entry.file_size - header_size:
            raise EOFError(f"`{key}` does not hold what its header says")
        if not size:
            raise ValueError(f"`{key}` is empty")
        if entry.compress_type == zipfile.ZIP_STORED:
            while member.read(_CHUNK):
                pass
            offset = _start_of(entry, file) + header_size
            return np.asarray(np.memmap(file, dtype, "r", offset, shape, order))
        scratch = tempfile.gettempdir()
        if size > shutil.disk_usage(scratch).free:
            raise ValueError(
                f"`{key}` unpacks to {size / 1e6:,.0f} MB, which {scratch} has no room for: "
                "set TMPDIR, or save with np.savez"
            )
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(member, unpacked)
            unpacked.flush()
            return np.asarray(np.memmap(unpacked, dtype, "r", 0, shape, order))


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], Literal["C", "F"], np.dtype[Any]]:
    is_old = _npy.read_magic(member) == (1, 0)
    read = _npy.read_array_header_1_0 if is_old else _npy.read_array_header_2_0
    # NumPy would advise on a header from Python 2.
    with warnings.catch_warnings(action="ignore"):
        shape, by_column, dtype = read(member)
    return shape, "F" if by_column else "C", dtype


def _start_of(entry: zipfile.ZipInfo, file: IO[bytes]) -> int:
    """A member follows a header of 30 bytes, which ends in the lengths of two more fields."""
    file.seek(entry.header_offset + 26)
    return entry.header_offset + 30 + int(np.frombuffer(file.read(4), "<u2").sum())
