"""A user's own bursts, as an `.npz`."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import SkyprintError
from ..links import Link
from .bursts import INDEX, BurstSet
from .locating import locate_frames

# NumPy's stubs leave this module untyped.
npy: Any = np.lib.format

_LONGEST_BURST = 1 << 20
_SHORTEST_BURST = 16
_LOCATED_BURSTS, _LOCATED_SAMPLES = 32, 400_000


def open_arrays(path: Path, link: str = "") -> BurstSet:
    """`frame_start` is NaN if the file does not give it and no frame is found."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
            if missing := [key for key in ("iq", "label", "sample_rate") if key not in names]:
                raise SkyprintError(f"{path} lacks `{missing[0]}`: it has {sorted(names)}")
            known = {"label", "sample_rate", "visit", "link", "frame", "frame_start", "snr_db"}
            arrays = {key: _small_array(archive, key) for key in names & known}
            return _burst_set(_Rows(archive, file), arrays, link)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise SkyprintError(f"{path} is not a --record folder or a whole .npz: {error}") from None
    except ValueError as error:
        raise SkyprintError(f"{path}: {error}") from None


def _small_array(archive: zipfile.ZipFile, key: str) -> NDArray[Any]:
    with archive.open(f"{key}.npy") as member:
        if _header(member)[2].hasobject:
            raise ValueError(f"`{key}` holds Python objects: save it with .astype(str)")
        member.seek(0)
        return npy.read_array(member).squeeze()


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_old = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(member)


class _Rows:
    """The rows of `iq`, read from disk one at a time."""

    def __init__(self, archive: zipfile.ZipFile, file: IO[bytes]) -> None:
        entry = archive.getinfo("iq.npy")
        with archive.open(entry) as member:
            shape, by_column, self._dtype = _header(member)
            if len(shape) != 2 or self._dtype.kind not in "cfi":
                raise ValueError(
                    f"`iq` must be bursts x samples and complex, not {shape} of {self._dtype}"
                )
            self.count, self.length = shape
            if not (self.count and _SHORTEST_BURST <= self.length <= _LONGEST_BURST):
                raise ValueError(
                    f"`iq` must hold bursts of {_SHORTEST_BURST} to {_LONGEST_BURST:,} samples, "
                    f"not {self.count} of {self.length:,}"
                )
            order: Literal["C", "F"] = "F" if by_column else "C"
            if entry.compress_type == zipfile.ZIP_STORED:
                offset = _start_of(entry, file) + member.tell()
                self._rows = np.memmap(file, self._dtype, "r", offset, shape, order)
            else:
                with tempfile.TemporaryFile() as unpacked:
                    shutil.copyfileobj(member, unpacked)
                    unpacked.flush()
                    self._rows = np.memmap(unpacked, self._dtype, "r", 0, shape, order)
        self.audio = self._dtype.kind != "c"

    def __call__(self, row: int) -> NDArray[Any]:
        samples = np.array(self._rows[row], np.float32 if self.audio else np.complex64)
        if not np.isfinite(samples.view(np.float32)).all():
            raise SkyprintError(f"row {row} of `iq` holds a NaN or an infinity")
        return samples


def _start_of(entry: zipfile.ZipInfo, file: IO[bytes]) -> int:
    """A member follows a header of 30 bytes, which ends in the lengths of two more fields."""
    file.seek(entry.header_offset + 26)
    return entry.header_offset + 30 + int(np.frombuffer(file.read(4), "<u2").sum())


def _burst_set(rows: _Rows, arrays: dict[str, NDArray[Any]], link: str) -> BurstSet:
    def column(key: str, default: Any) -> NDArray[Any]:
        values = np.asarray(arrays.get(key, default))
        if values.shape not in ((), (rows.count,)):
            raise ValueError(f"`{key}` has shape {values.shape}, but there are {rows.count} bursts")
        return np.broadcast_to(values, rows.count)

    rates = column("sample_rate", 0).astype(float)
    if not (0 < rates[0] < np.inf and (rates == rates[0]).all()):
        raise ValueError("`sample_rate` must be one positive number")
    index: NDArray[Any] = np.zeros(rows.count, INDEX)
    index["row"], index["sample_rate"], index["frequency_hz"] = range(rows.count), rates, np.nan
    index["label"], index["snr_db"] = _text(column("label", "")), column("snr_db", np.nan)
    index["visit"] = np.unique(column("visit", 0), return_inverse=True)[1]
    index["frame_start"] = column("frame_start", np.nan)
    index["frame"] = [bytes.fromhex(frame) for frame in _text(column("frame", ""))]
    link = link or _text(column("link", ""))[0]

    if not link or (link in tuple(Link) and "frame_start" not in arrays):
        count = np.clip(_LOCATED_SAMPLES // rows.length, 3, _LOCATED_BURSTS)
        spread = np.linspace(0, rows.count - 1, count).astype(int)
        if found := locate_frames(np.array([rows(row) for row in spread]), rates[0], link):
            link = found[0]
            if "frame_start" not in arrays:
                index["frame_start"] = found[1]
    if "frame" in arrays:
        if "frame_start" not in arrays or link not in tuple(Link):
            raise ValueError("`frame` needs `frame_start`, and a `link` of adsb or acars")
        if link == Link.ADSB and not {len(frame) for frame in index["frame"]} <= {7, 14}:
            raise ValueError("each `frame` must be 14 or 28 hex digits")
    if "frame_start" in arrays and not (abs(index["frame_start"]) < rows.length).all():
        raise ValueError("each `frame_start` must be an index into its burst")
    return BurstSet(link, rates[0], rows.audio, index, rows, rows.length)


def _text(values: NDArray[Any]) -> list[str]:
    # MATLAB keeps whole numbers as doubles, and pads its text.
    if values.dtype.kind == "f" and (values == values.round()).all():
        values = values.astype(np.int64)
    return [text.strip() for text in values.astype(str).tolist()]
