"""Opens SigMF recordings, named by either file or as an archive."""

import warnings
from pathlib import Path
from tarfile import TarError

import sigmf
from sigmf.error import SigMFError

from ..errors import SkyprintError
from ..times import parse_time
from .recording import Capture, RawSamples, Recording, bytes_per_sample


def open_sigmf(path: str) -> Recording:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _describe(sigmf.fromfile(path, skip_checksum=True))
    except (
        SigMFError,
        TarError,
        SkyprintError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ) as error:
        raise SkyprintError(f"cannot read {path} as SigMF: {error}") from error


def _describe(handle: sigmf.SigMFFile) -> Recording:
    about, captures = handle.get_global_info(), handle.get_captures()
    datatype = about["core:datatype"]
    if not datatype.startswith("c"):
        raise SkyprintError(f"it holds real samples ({datatype}), not IQ")
    if about.get("core:num_channels", 1) != 1:
        raise SkyprintError("it holds more than one channel")
    if any(capture.get("core:header_bytes") for capture in captures[1:]):
        raise SkyprintError("it has headers between its captures")
    if handle.data_file is None:
        raise SkyprintError("its .sigmf-data file is missing, or is in a compressed archive")

    data = Path(handle.data_file)
    first_byte = handle.data_offset or (captures[0].get("core:header_bytes", 0) if captures else 0)
    byte_count = handle.data_size_bytes or (
        data.stat().st_size - first_byte - about.get("core:trailing_bytes", 0)
    )
    file = data.open("rb", buffering=0)
    file.seek(first_byte)

    first_sample = about.get("core:offset", 0)
    described = [
        Capture(
            max(capture["core:sample_start"] - first_sample, 0),
            parse_time(capture["core:datetime"]) if "core:datetime" in capture else None,
            float(capture.get("core:frequency") or 0) or None,
        )
        for capture in sorted(captures, key=lambda capture: capture["core:sample_start"])
    ]
    if not described or described[0].first_sample > 0:
        described.insert(0, Capture())
    return Recording(
        RawSamples(file, datatype, byte_count),
        float(about.get("core:sample_rate") or 0),
        byte_count // bytes_per_sample(datatype),
        described,
    )
