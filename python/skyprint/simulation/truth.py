"""Describes a simulated recording in SigMF, with one annotation for each burst."""

from pathlib import Path

import sigmf

from ..recordings.formats import DATATYPES, Format
from ..times import format_time
from .sky import Sky


def write_sigmf_meta(path: Path, sky: Sky, holds: Format) -> None:
    annotations = [
        {
            "core:sample_start": round(sent.time_s * sky.sample_rate),
            "core:sample_count": int(sent.transmitter.duration_s(sent.frame) * sky.sample_rate),
            "core:label": sent.identity,
            "core:comment": f"{'impostor' if sent.impostor else 'honest'} "
            f"{sent.transmitter.design} {sent.frame.hex()}",
        }
        for sent in sky.transmissions()
    ]
    metadata = {
        "global": {
            "core:datatype": DATATYPES[holds],
            "core:sample_rate": sky.sample_rate,
            "core:version": sigmf.__specification__,
            "core:recorder": "gr-skyprint",
            "core:description": f"Simulated {sky.link}: {sky.aircraft} aircraft, seed {sky.seed}",
        },
        "captures": [
            {
                "core:sample_start": 0,
                "core:frequency": sky.frequency_hz,
                "core:datetime": format_time(sky.start_time),
            }
        ],
        # Given whole, since adding annotations one by one takes quadratic time.
        "annotations": annotations,
    }
    with path.open("w") as file:
        sigmf.SigMFFile(metadata, skip_checksum=True).dump(file)
