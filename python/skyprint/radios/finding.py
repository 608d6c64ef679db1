"""Which radios SoapySDR can see, and why it cannot see others that are plugged in."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .tuning import MODELS

_KERNEL_ADVICE = "the kernel's {0} holds it: put `blacklist {0}` in /etc/modprobe.d"
_SIZE = ctypes.c_size_t
_STRINGS = ctypes.POINTER(ctypes.c_char_p)


class Obstacle(NamedTuple):
    driver: str
    advice: str
    #: Some builds of a driver take a radio from the kernel by themselves.
    is_certain: bool


class _Arguments(ctypes.Structure):
    _fields_ = (("size", _SIZE), ("keys", _STRINGS), ("values", _STRINGS))


@functools.cache
def _soapy() -> ctypes.CDLL:
    # gr-soapy cannot list radios, but the library that it links to can.
    from gnuradio.soapy import soapy_python

    library = ctypes.CDLL(soapy_python.__file__)
    library.SoapySDRDevice_enumerateStrArgs.restype = ctypes.POINTER(_Arguments)
    library.SoapySDR_listModules.restype = _STRINGS
    return library


def device_string(arguments: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in arguments.items())


def find_radios(wanted: dict[str, str]) -> list[dict[str, str]]:
    count = _SIZE()
    query = device_string(wanted).encode()
    found = _soapy().SoapySDRDevice_enumerateStrArgs(query, ctypes.byref(count))
    radios = [
        {each.keys[i].decode(): each.values[i].decode(errors="replace") for i in range(each.size)}
        for each in (found[: count.value] if found else ())
    ]
    _soapy().SoapySDRKwargsList_clear(found, count)
    return [radio for radio in radios if radio.get("driver") not in ("audio", "null")]


def pinned(radio: dict[str, str]) -> dict[str, str]:
    """The arguments that name this very radio."""
    return {key: radio[key] for key in ("driver", "serial") if radio.get(key)}


def describe(radio: dict[str, str]) -> str:
    return f"{device_string(pinned(radio))} ({radio.get('label', 'no label')})"


def installed_modules() -> list[str]:
    count = _SIZE()
    paths = _soapy().SoapySDR_listModules(ctypes.byref(count))
    return [Path(os.fsdecode(paths[i])).stem for i in range(count.value)]


def missing_driver(driver: str, modules: list[str]) -> str | None:
    if driver in MODELS and not any(driver in module.lower() for module in modules):
        return f"its driver is missing: install soapysdr-module-{driver}"
    return None


def obstacles(modules: list[str], root: Path = Path("/")) -> Iterator[Obstacle]:
    """What keeps each known USB radio from being used."""
    for device in sorted(root.glob("sys/bus/usb/devices/*/idVendor")):
        folder = device.parent
        with contextlib.suppress(OSError):
            vendor, product, bus, number = (
                (folder / name).read_text().strip()
                for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
            node = root / f"dev/bus/usb/{int(bus):03}/{int(number):03}"
            for driver, model in MODELS.items():
                if f"{vendor}:{product}" in model.usb_ids:
                    owner = next((x.resolve().name for x in folder.glob("*:*/driver")), None)
                    certain = missing_driver(driver, modules) or _denial(node, owner)
                    if certain or owner:
                        advice = certain or _KERNEL_ADVICE.format(owner)
                        where = f"{model.label} on USB {folder.name}"
                        yield Obstacle(driver, f"{where}: {advice}", bool(certain))


def _denial(node: Path, owner: str | None) -> str | None:
    if not os.access(node, os.R_OK | os.W_OK):
        return f"no permission for {node}: join the plugdev group, log in again and replug it"
    if owner == "usbfs":
        return "another program is using it, such as readsb, dump1090, acarsdec or skyprint"
    return None


def why_not_usable(driver: str) -> str | None:
    modules = installed_modules()
    found = (each.advice for each in obstacles(modules) if each.driver == driver)
    return missing_driver(driver, modules) or next(found, None)
