"""The CPU time of each block's thread, from the command line, Python and Companion. Simulated."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import yaml
from gnuradio.skyprint.cli.grc import companion_folders
from measuring import SKYPRINT, main, print_table

DEFINITIONS, _ = companion_folders()
SHORT_S, LONG_S = 6, 60
# A thread's name has 15 characters, of which the block's number takes the last.
NAME_LENGTH = 12


def thread_times(command, folder):
    """Seconds of CPU by block name, as last seen before each thread ended."""
    seen = {}
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for task in Path(f"/proc/{process.pid}/task").iterdir():
                    name, ran = ((task / each).read_text() for each in ("comm", "schedstat"))
                    seen[task.name] = re.sub(r"\d*\n", "", name), int(ran.split()[0]) / 1e9
            time.sleep(0.002)
    if process.returncode:
        raise RuntimeError(f"{command} ended with {process.returncode}")
    times = Counter()
    for name, seconds in seen.values():
        times[name[:NAME_LENGTH]] += seconds
    return times


def edges(connections):
    return [connection.split() for connection in connections]


def as_python(blocks, connections, folder):
    lines = ["from gnuradio import gr, skyprint", "flowgraph = gr.top_block()"]
    lines += [f"{name} = skyprint.{name}(**{settings!r})" for name, settings in blocks.items()]
    for source, out, sink, port in edges(connections):
        if out.isdigit():
            lines.append(f"flowgraph.connect(({source}, {out}), ({sink}, {port}))")
        else:
            lines.append(f"flowgraph.msg_connect({source}, {out!r}, {sink}, {port!r})")
    return [sys.executable, "-c", "\n".join([*lines, "skyprint.run(flowgraph)"])]


def as_companion(blocks, connections, folder):
    def entry(name, settings):
        definition = yaml.safe_load((DEFINITIONS / f"skyprint_{name}.block.yml").read_text())
        is_enum = {each["id"]: each["dtype"] == "enum" for each in definition["parameters"]}
        typed = {key: f'"{v}"' if is_enum[key] else str(v) for key, v in settings.items()}
        return {"name": f"{name}_0", "id": f"skyprint_{name}", "parameters": typed, "states": {}}

    options = {"id": "timed", "generate_options": "no_gui", "run_options": "run"}
    flowgraph = {
        "options": {"parameters": options, "states": {}},
        "blocks": [entry(name, settings) for name, settings in blocks.items()],
        "connections": [[f"{a}_0", out, f"{b}_0", port] for a, out, b, port in edges(connections)],
        "metadata": {"file_format": 1},
    }
    (folder / "timed.grc").write_text(yaml.safe_dump(flowgraph))
    subprocess.run(
        [sys.executable, shutil.which("grcc"), "-o", folder, folder / "timed.grc"],
        env=os.environ | {"GRC_BLOCKS_PATH": str(DEFINITIONS), "HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return [sys.executable, "timed.py"]


def compare(title, folder, options, sky, blocks, connections, threads, command_line=None):
    """Milliseconds of CPU for each second of signal, short recording / long one."""
    commands = {"Command line": [*SKYPRINT, *command_line.split()]} if command_line else {}
    commands["Python"] = as_python(blocks, connections, folder)
    commands["Companion"] = as_companion(blocks, connections, folder)
    times = {}
    for duration_s in (SHORT_S, LONG_S):
        make = f"simulate {sky} --duration {duration_s} --seed {options.seed} --force"
        subprocess.run([*SKYPRINT, *make.split()], cwd=folder, check=True, capture_output=True)
        for way, command in commands.items():
            shutil.rmtree(folder / "bursts", ignore_errors=True)
            times[way, duration_s] = thread_times(command, folder)

    def cell(way, name):
        if name[:NAME_LENGTH] not in times[way, LONG_S]:
            return ""
        return " / ".join(
            f"{1e3 * times[way, seconds][name[:NAME_LENGTH]] / seconds:.1f}"
            for seconds in (SHORT_S, LONG_S)
        )

    rows = [[f"`{name}`", *(cell(way, name) for way in commands)] for name in threads.split()]
    print_table(title, ["Block", *commands], rows)


SOURCE = {"recording_source": {"source": "sky.sigmf-meta"}}
JSON = {"output_sink": {"format": "json"}}
ADSB_SKY = "adsb sky.sigmf-meta --format cu8 --aircraft 40"


def adsb(folder, rng, options):
    blocks = SOURCE | JSON | {"adsb_monitor": {"sample_rate": 2.4e6, "record": "bursts"}}
    blocks |= {"station_reporter": {}, "dashboard_sink": {"address": "18090"}}
    connections = [
        "recording_source 0 adsb_monitor 0",
        "adsb_monitor messages output_sink in",
        "adsb_monitor messages station_reporter in",
        "station_reporter out dashboard_sink in",
    ]
    threads = "recording_source adsb_receiver adsb_decoder fingerprint rogue_detector output_sink"
    threads += " burst_recorder station_reporter dashboard_sink"
    line = "adsb sky.sigmf-meta --json --record bursts --output station:/dev/null"
    compare("ADS-B", folder, options, ADSB_SKY, blocks, connections, threads, line)


def acars(folder, rng, options):
    blocks = SOURCE | JSON | {"acars_monitor": {"sample_rate": 2e6, "center_hz": 131.55e6}}
    connections = ["recording_source 0 acars_monitor 0", "acars_monitor messages output_sink in"]
    sky, line = "acars sky.sigmf-meta --format cu8 --rate 2M", "acars sky.sigmf-meta --json"
    threads = "acars_receiver fingerprint rogue_detector"
    compare("An ACARS band", folder, options, sky, blocks, connections, threads, line)


def chain(folder, rng, options):
    blocks = SOURCE | JSON | {"sync_correlator": {}, "acars_deframer": {}}
    blocks |= {name: {"sample_rate": 400e3} for name in ("am_msk_demod", "iq_segmenter")}
    connections = [
        "recording_source 0 am_msk_demod 0",
        "am_msk_demod 0 sync_correlator 0",
        "sync_correlator 0 acars_deframer 0",
        "acars_deframer 0 iq_segmenter 1",
        "recording_source 0 iq_segmenter 0",
        "iq_segmenter out output_sink in",
    ]
    sky = "acars sky.sigmf-meta --rate 400k"
    threads = "am_msk_demod sync_correlator acars_deframer iq_segmenter"
    compare("The delay-multiply chain", folder, options, sky, blocks, connections, threads)


def linker(folder, rng, options):
    blocks = SOURCE | JSON | {"adsb_monitor": {"sample_rate": 2.4e6}, "emitter_linker": {}}
    connections = [
        "recording_source 0 adsb_monitor 0",
        "adsb_monitor messages emitter_linker in",
        "emitter_linker groups output_sink in",
    ]
    # Its worker takes the name of the thread that starts it.
    compare("Linking", folder, options, ADSB_SKY, blocks, connections, "emitter_linker")


if __name__ == "__main__":
    main(__doc__, {each.__name__: each for each in (adsb, acars, chain, linker)})
