"""A live radio on the busy sky: delay, CPU, memory, overload, stopping, and each format's cost."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import adsb_signals as signals
import numpy as np
from hosting import Mosquitto, Replay, Running, children_of, connect, free_port, state_at
from measuring import SKYPRINT, main, print_table, run

RATE = 2.4e6
HEALTH = ("time", "messages", "shed_fingerprints", "shed_samples")
SETTLE_S, MEASURE_S = 5, 30


def busy_sky(path, rng, per_second, duration_s):
    """With no lull at either end, so that it can repeat. Returns how many bursts it holds."""
    fleet = signals.draw_fleet(rng, real_mix=True)
    times_s = np.sort(rng.uniform(2e-4, duration_s - 2e-4, round(per_second * duration_s)))
    sent = signals.squitters(rng, fleet, times_s, rng.uniform(10, 35, len(times_s)))
    with path.open("wb") as file:
        file.writelines(signals.cu8_blocks(sent, RATE, duration_s, 1))
    return len(sent)


def usage(pid):
    """CPU seconds and megabytes, with what processes share divided among them."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    share = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    return np.array(
        [(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(share) / 1e3]
    )


class Station:
    """The whole job on a replayed radio: JSON to a client, Beast, MQTT and a watched dashboard."""

    def __init__(self, stack, folder, samples, *options, pinned=()):
        folder.mkdir()
        self.radio, self.port, feed = Replay(folder, samples), free_port(), free_port()
        broker = stack.enter_context(Mosquitto(folder))
        outputs = [f"json:listen://:{feed}", f"station:{broker.url}", f"beast:{os.devnull}"]
        arguments = [word for output in outputs for word in ("--output", output)]
        arguments += ["--dashboard-at", self.port, *options]
        self.running = stack.enter_context(
            Running(
                *("adsb", self.radio.device, *arguments),
                environment=self.radio.environment,
                command=[*pinned, *SKYPRINT],
            )
        )
        self._chunks = []
        threading.Thread(target=self._read, args=(connect(feed),), daemon=True).start()
        self.watch(SETTLE_S)
        self.pids = [self.running.process.pid, *children_of(self.running.process)]

    def watch(self, seconds):
        """Returns the latest health."""
        for _ in range(seconds):
            time.sleep(1)
            stations = state_at(self.port)["stations"]
        return stations[0]

    def delays_ms(self, since):
        delays, rest, began = [], b"", self.radio.began
        for arrived, chunk in list(self._chunks):
            *lines, rest = (rest + chunk).split(b"\n")
            if arrived > since:
                delays += [arrived - began - json.loads(line)["offset_s"] for line in lines]
        return 1e3 * np.array(delays)

    def _read(self, connection):
        while chunk := connection.recv(1 << 20):
            self._chunks.append((time.time(), chunk))


def delay(folder, rng, options):
    rows = []
    for per_second, number in ((300, signal.SIGINT), (2000, signal.SIGTERM)):
        busy_sky(folder / "sky", rng, per_second, 4)
        with ExitStack() as stack:
            station = Station(stack, folder / str(per_second), folder / "sky")
            since, before = time.time(), [usage(pid) for pid in station.pids]
            health = station.watch(MEASURE_S)
            after, asked = [usage(pid) for pid in station.pids], time.time()
            station.running.stop(number)
            stop_s, delays = time.time() - asked, station.delays_ms(since)
        cpu = [(b[0] - a[0]) / (asked - since) for a, b in zip(before, after, strict=True)]
        figures = [*np.percentile(delays, [50, 99, 100]), sum(each[1] for each in after)]
        rows.append(
            [
                per_second,
                *(f"{value:.0f}" for value in figures),
                " + ".join(f"{share:.1%}" for share in cpu),
                health["shed_fingerprints"],
                health["gaps"],
                f"{stop_s:.2f}",
            ]
        )
    heading = ["Bursts/s", "Median, ms", "99%, ms", "Worst, ms", "MB", "CPU: receiver + radio"]
    print_table("From burst to client", [*heading, "Shed", "Gaps", "Stop, s"], rows)


def overload(folder, rng, options):
    """The busy sky on one core, shared with more and more spinning processes."""
    busy_sky(folder / "sky", rng, 2000, 4)
    pinned, rows = ["taskset", "-c", "0"], []
    with ExitStack() as stack:
        station, spinning = Station(stack, folder / "radio", folder / "sky", pinned=pinned), 0
        for count in (0, 3, 6):
            for _ in range(spinning, count):
                spinner = subprocess.Popen([*pinned, sys.executable, "-Sc", "while True: pass"])
                stack.callback(spinner.kill)
            spinning, before = count, station.watch(3)
            after = station.watch(7)
            gained = {key: after[key] - before[key] for key in HEALTH}
            rows.append(
                [
                    count,
                    f"{gained['messages'] / gained['time']:.0f}",
                    f"{gained['shed_fingerprints'] / max(gained['messages'], 1):.0%}",
                    f"{gained['shed_samples'] / RATE / gained['time']:.0%}",
                ]
            )
    print_table("Overload", ["Rivals", "Messages/s", "Fingerprints shed", "Samples shed"], rows)


def formats(folder, rng, options):
    count = busy_sky(folder / "piece", rng, 2000, 2) * 15
    (folder / "sky").write_bytes((folder / "piece").read_bytes() * 15)
    (folder / "short").write_bytes((folder / "piece").read_bytes()[:20_000])
    rows = []
    for name in ("avr", "beast", "sbs", "json", "station"):
        command = [*SKYPRINT, "adsb", "-", "--format", "cu8", "--rate", RATE, "--decode-only"]
        command += ["--output", f"{name}:{os.devnull}"]
        whole, start = (
            min(run(command, folder / file).cpu_s for _ in range(3)) for file in ("sky", "short")
        )
        rows.append([name, f"{start:.2f}", f"{1e6 * (whole - start) / count:.0f}"])
    print_table("A recording, with --decode-only", ["Format", "Start, s", "CPU a burst, µs"], rows)


if __name__ == "__main__":
    main(__doc__, {"delay": delay, "overload": overload, "formats": formats})
