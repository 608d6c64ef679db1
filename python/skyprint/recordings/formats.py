"""The formats that a user can name, and the file names that imply them."""

from enum import StrEnum
from pathlib import Path

STANDARD_STREAM = "-"


class Format(StrEnum):
    CU8 = "cu8"
    CS8 = "cs8"
    CS16 = "cs16"
    CF32 = "cf32"
    WAV_IQ = "wav-iq"
    WAV_AUDIO = "wav-audio"


#: SigMF's names for the raw formats.
DATATYPES = {Format.CU8: "cu8", Format.CS8: "ci8", Format.CS16: "ci16_le", Format.CF32: "cf32_le"}
_RAW_SUFFIXES = {f".{raw}": raw for raw in DATATYPES} | {".cfile": Format.CF32}


def raw_format_of(path: str) -> Format | None:
    return _RAW_SUFFIXES.get(Path(path).suffix.lower())


def is_sigmf(path: str) -> bool:
    return Path(path).suffix.lower() in (".sigmf", ".sigmf-meta", ".sigmf-data")


def files_of(path: str) -> list[Path]:
    """The file with the samples, and for SigMF then the one with the metadata."""
    if not is_sigmf(path):
        return [Path(path)]
    return [Path(path).with_suffix(suffix) for suffix in (".sigmf-data", ".sigmf-meta")]


def is_sound(path: str) -> bool:
    return Path(path).suffix.lower() in (".wav", ".w64", ".rf64", ".flac", ".ogg", ".mp3")
