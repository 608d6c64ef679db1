"""The blocks that are written in C++."""

from .._native import (
    acars_deframer,
    acars_receiver,
    adsb_receiver,
    am_msk_demod,
    iq_segmenter,
    sync_correlator,
)

__all__ = [
    "acars_deframer",
    "acars_receiver",
    "adsb_receiver",
    "am_msk_demod",
    "iq_segmenter",
    "sync_correlator",
]
