"""Reads devices, and lists of pairs of them. Addresses are only ever data."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...errors import SkyprintError
from ..spreadsheets import Layout, read_rows

MOST_DEVICES = 300_000
MOST_PAIRS = 2_000_000

_DEVICE_COLUMNS = {name: name for name in ("ip", "rdns", "as", "location", "hardware", "software")}
_DEVICE_COLUMNS |= {"user": "user", "ip address": "ip", "asn": "as", "reverse dns": "rdns"}
_PAIR_COLUMNS = dict.fromkeys(("a", "source", "src", "from"), "a")
_PAIR_COLUMNS |= dict.fromkeys(("b", "target", "dst", "to"), "b")
_LIKE_AN_ADDRESS = re.compile(r"\d+(\.\d+){3}|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*")
_DEVICES = Layout(_DEVICE_COLUMNS, ["ip"], MOST_DEVICES)
_PAIRS = Layout(_PAIR_COLUMNS, ["a", "b"], MOST_PAIRS, _LIKE_AN_ADDRESS.fullmatch)
_MISSING = {"-", "?", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_AS_NUMBER = re.compile(r"(?:asn?)?\s*0*(\d+)(?:[.,]0+)?(?:\s+[^\d\s].*)?")

#: An IPv6 address as a number. IPv4 is mapped into ::ffff:0:0/96.
Address = int
IPV4 = 0xFFFF << 32


class Device(NamedTuple):
    """Cells are empty where unknown. All but `ip` and `user` are in lower case."""

    ip: str
    rdns: str = ""
    network: str = ""
    location: str = ""
    hardware: str = ""
    software: str = ""
    user: str = ""


@dataclass(frozen=True)
class Table:
    devices: dict[Address, Device]
    #: Links of the topology. An end need not be a device: it may be a router between some.
    edges: list[tuple[Address, Address]] = field(default_factory=list)

    def updated(self, newer: "Table") -> "Table":
        """Both together. A device that is in both is as the newer table has it."""
        return Table(self.devices | newer.devices, [*self.edges, *newer.edges])


@lru_cache(maxsize=MOST_DEVICES)
def address_of(text: str) -> Address:
    address = ipaddress.ip_address(text)
    return int(address) | (IPV4 if address.version == 4 else 0)


def read_table(devices: Path, edges: Path | None = None) -> Table:
    found: dict[Address, Device] = {}
    lines: dict[Address, int] = {}
    for line, cells in read_rows(devices, _DEVICES):
        address = _address(devices, line, cells.get("ip", ""))
        device = _device(cells)
        if found.setdefault(address, device)[1:] != device[1:]:
            raise SkyprintError(
                f"{devices}, lines {lines[address]} and {line}: {device.ip} is listed twice, "
                "with different cells"
            )
        lines[address] = line
    if not found:
        raise SkyprintError(f"{devices} lists no device")
    return Table(found, [pair.addresses for pair in read_pairs(edges)] if edges else [])


class Pair(NamedTuple):
    line: int
    texts: tuple[str, str]
    addresses: tuple[Address, Address]


def read_pairs(path: Path) -> Iterator[Pair]:
    for line, cells in read_rows(path, _PAIRS):
        a, b = cells.get("a", ""), cells.get("b", "")
        yield Pair(line, (a, b), (_address(path, line, a), _address(path, line, b)))


def table_of(devices: Iterable[Device], edges: Iterable[tuple[Address, Address]] = ()) -> Table:
    return Table({address_of(device.ip): device for device in devices}, list(edges))


def _address(path: Path, line: int, text: str) -> Address:
    try:
        return address_of(text)
    except ValueError:
        raise SkyprintError(f"{path}, line {line}: {text[:60]!r} is not an IP address") from None


def _device(cells: dict[str, str]) -> Device:
    def cell(name: str) -> str:
        text = " ".join(unicodedata.normalize("NFKC", cells.get(name, "")).split())
        return "" if text.lower() in _MISSING else text

    network = cell("as").casefold()
    number = _AS_NUMBER.fullmatch(network)
    return Device(
        cells["ip"],
        cell("rdns").casefold().strip("."),
        number[1] if number else network,
        cell("location").casefold(),
        cell("hardware").casefold(),
        cell("software").casefold(),
        cell("user"),
    )
