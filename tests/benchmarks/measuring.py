"""Runs decoders on files, and reports what they found and what they cost."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SKYPRINT = [sys.executable, "-m", "gnuradio.skyprint"]
CPU_ROUNDS = 7


@dataclass(frozen=True)
class Run:
    output: str
    #: Of its standard error.
    last_words: str
    wall_s: float
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Decoder:
    name: str
    #: The command for a file and its rate, or None if it cannot read that. The file is also
    #: its standard input.
    command: Callable
    parse: Callable

    def reads(self, rate):
        return self.command(Path(), rate) is not None

    def run(self, path, rate):
        return run(self.command(path, rate), path)

    def decode(self, path, rate):
        return self.parse(self.run(path, rate).output)


def run(command, path=os.devnull, folder=None, statuses=(0,)):
    """`path` is its standard input."""
    with (
        Path(path).open("rb") as source,
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+") as log,
    ):
        # A child's peak memory starts at its parent's, so a small program stands between.
        timed, began = (
            ["time", "--quiet", "--format", "\n%M", *map(str, command)],
            time.perf_counter(),
        )
        process = subprocess.Popen(timed, cwd=folder, stdin=source, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began
        output.seek(0)
        log.seek(0)
        *_, last_words, peak_kb = ["", *filter(None, log.read().splitlines())]
        if (status := os.waitstatus_to_exitcode(status)) not in statuses:
            raise RuntimeError(f"{command} ended with {status}: {last_words}")
        cpu_s = usage.ru_utime + usage.ru_stime
        return Run(output.read(), last_words, wall_s, cpu_s, int(peak_kb) / 1024)


def cpu_shares(decoders, path, almost_empty, rate, duration_s):
    """CPU seconds a second of signal, less start-up: the median of rounds taken in turn."""
    rounds = [
        [d.run(path, rate).cpu_s - d.run(almost_empty, rate).cpu_s for d in decoders]
        for _ in range(CPU_ROUNDS)
    ]
    return [statistics.median(times) / duration_s for times in zip(*rounds, strict=True)]


def level_for(share, levels, successes):
    """Where the success rate last rises through `share`."""
    below = np.flatnonzero(np.asarray(successes) < share)
    if len(below) == 0:
        return f"under {levels[0]:g}"
    last = below[-1]
    if last == len(levels) - 1:
        return "never"
    return f"{np.interp(share, successes[last : last + 2], levels[last : last + 2]):.1f}"


def print_table(title, heading, rows):
    print(f"\n## {title}\n")
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def plot_curves(path, x_label, panels):
    """`panels` maps a title to (levels, {decoder: successes})."""
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(
        1, len(panels), figsize=(4 * len(panels), 3.4), sharey=True, squeeze=False
    )
    colours = {}
    for axis, (title, (levels, curves)) in zip(axes[0], panels.items(), strict=True):
        for name, successes in curves.items():
            colour = colours.setdefault(name, f"C{len(colours)}")
            axis.plot(levels, 100 * np.array(successes), ".-", color=colour, label=name)
        axis.set(title=f"{title} (simulated)", xlabel=x_label)
        axis.grid(alpha=0.3)
        axis.legend(fontsize=8, loc="lower right")
    axes[0][0].set_ylabel("Decoded exactly, %")
    figure.tight_layout()
    figure.savefig(path, dpi=90)


def main(description, sections):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; otherwise all")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--plot", type=Path, help="draw success against signal level in this file")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {unknown.pop()}")
    for name in options.sections or sections:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder), np.random.default_rng(options.seed), options)
