"""skyprint doctor"""

import platform
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from ..errors import SkyprintError
from .grc import companion_folders, companion_program

_REINSTALL = "run ./run again, or pip install the project"


def doctor() -> None:
    """Check that everything skyprint needs is there and works."""
    checks: list[tuple[str, Callable[[], str], str]] = [
        ("Python", lambda: f"{platform.python_version()} at {sys.executable}", ""),
        (
            "GNU Radio",
            _gnu_radio,
            "install gnuradio, and use its own Python and NumPy major version",
        ),
        ("skyprint", _extension, "rebuild it against this GNU Radio and its pybind11"),
        *(
            (name, partial(_version_of, name), _REINSTALL)
            for name in ("numpy", "torch", "pyModeS", "sigmf", "av")
        ),
        ("Companion", _companion, "only `skyprint grc` needs it"),
        ("Radios", _radios, "only live reception needs one"),
        ("ADS-B", partial(_self_test, "adsb"), _REINSTALL),
        ("ACARS", partial(_self_test, "acars"), _REINSTALL),
    ]
    failed = []
    for name, check, remedy in checks:
        try:
            print(f"ok    {name:10} {check()}", flush=True)
        except Exception as error:
            print(f"FAIL  {name:10} {error} ({remedy})", flush=True)
            failed.append(name)
    if failed:
        raise SkyprintError(f"not working: {', '.join(failed)}")


def _version_of(module: str) -> str:
    return str(import_module(module).__version__)


def _gnu_radio() -> str:
    from gnuradio import gr

    return str(gr.version())


def _extension() -> str:
    from .. import _native

    return f"compiled blocks load, using {_native.instruction_set()} instructions"


def _companion() -> str:
    return f"{companion_program()}, with blocks from {companion_folders()[0]}"


def _radios() -> str:
    from ..radios import finding
    from ..radios.tuning import MODELS

    modules = finding.installed_modules()
    obstacles = list(finding.obstacles(modules))
    found = [finding.describe(radio) for radio in finding.find_radios({})]
    absent = [f"soapysdr-module-{name}" for name in MODELS if finding.missing_driver(name, modules)]
    lines = [*found, *(each.advice for each in obstacles)] or ["none found"]
    lines += [f"drivers not installed: {' '.join(absent)}"] if absent else []
    report = f"\n{'':17}".join(lines)
    if any(each.is_certain for each in obstacles):
        raise SkyprintError(report)
    return report


def _self_test(link: str) -> str:
    from gnuradio import gr

    from ..blocks.collector import Collector
    from ..blocks.monitors import acars_monitor, adsb_monitor
    from ..blocks.sky_simulator import sky_simulator
    from ..blocks.supervision import run

    simulator, collector = sky_simulator(link, duration_s=1.5), Collector()
    monitor = (adsb_monitor if link == "adsb" else acars_monitor)(simulator.sky.sample_rate)
    flowgraph = gr.top_block()
    flowgraph.connect(simulator, monitor)
    flowgraph.msg_connect(monitor, "messages", collector, "in")
    run(flowgraph)
    sent = {each.frame.hex() for each in simulator.sky.transmissions()}
    heard = sent & {record["frame"] for record in collector.records}
    result = f"{len(heard)} of {len(sent)} simulated frames decoded"
    if len(heard) < 0.9 * len(sent):
        raise SkyprintError(f"only {result}")
    return result
