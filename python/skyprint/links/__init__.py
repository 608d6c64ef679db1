"""What is particular to each radio link."""

from enum import StrEnum


class Link(StrEnum):
    ADSB = "adsb"
    ACARS = "acars"
