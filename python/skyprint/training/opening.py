"""Opens DATA: a folder from `--record`, or an `.npz` of arrays."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SkyprintError
from ..fingerprinting.windows import common_rate
from .arrays import open_arrays
from .bursts import INDEX, BurstSet
from .recorded import RecordedFile, read_folder


def open_sets(path: Path, link: str = "") -> list[BurstSet]:
    """One set for each link, rate and kind of samples.

    `link` picks among a folder's, or names that of arrays.
    """
    if not path.exists():
        raise SkyprintError(f"there is no folder or file {path}")
    if not path.is_dir():
        return [open_arrays(path, link)]
    kinds: defaultdict[tuple[str, float, bool], _Gathered] = defaultdict(_Gathered)
    for file in read_folder(path):
        if link in ("", file.link):
            kinds[file.link, common_rate(file.link, file.sample_rate), file.audio].add(file)
    if not kinds:
        raise SkyprintError(f"{path} holds no {link} bursts")
    return [
        BurstSet(*kind, np.concatenate(found.index), found.samples_of, None, found.excluded)
        for kind, found in kinds.items()
    ]


@dataclass
class _Gathered:
    index: list[NDArray[Any]] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    places: list[tuple[Path, np.dtype[Any], int, int]] = field(default_factory=list)
    visits: dict[tuple[str, int], int] = field(default_factory=dict)

    def add(self, file: RecordedFile) -> None:
        rows, dtype = [], file.dtype
        for burst in file.bursts:
            if burst["excluded"]:
                self.excluded[burst["excluded"]] += 1
                continue
            rows.append(
                (
                    len(self.places),
                    burst["identity"],
                    self.visits.setdefault((file.run, burst.get("visit", 1)), len(self.visits)),
                    file.sample_rate,
                    burst["frame_start"],
                    bytes.fromhex(burst["frame"]),
                    burst.get("frequency_hz", np.nan),
                    burst.get("snr_db", np.nan),
                )
            )
            offset = burst["sample_start"] * dtype.itemsize
            self.places.append((file.data_path, dtype, burst["sample_count"], offset))
        self.index.append(np.array(rows, INDEX))

    def samples_of(self, row: int) -> NDArray[Any]:
        path, dtype, count, offset = self.places[row]
        return np.nan_to_num(np.fromfile(path, dtype, count, offset=offset), False, 0, 0, 0)
