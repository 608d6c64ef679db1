"""Every command as users type it, on a small input and on one ten times as large. All simulated."""

import shlex
import statistics
from itertools import pairwise

import device_tables
import registries
from measuring import SKYPRINT, main, print_table, run

SCALES = (1, 10)
ENOUGH_S = 3


def once(line, folder):
    return run([*SKYPRINT, *shlex.split(line)], folder=folder)


def timed(line, folder):
    """The median of up to five runs, as many as are quick."""
    runs = [once(line, folder)]
    while len(runs) < 5 and sum(each.wall_s for each in runs) < ENOUGH_S:
        runs.append(once(line, folder))
    return f"{statistics.median(each.wall_s for each in runs):.2f} s, {runs[0].peak_mb:.0f} MB"


def at_each_scale(title, folder, commands):
    """`commands(scale, folder)` makes the inputs, and gives each row's name and command line."""
    columns = []
    for scale in SCALES:
        (here := folder / str(scale)).mkdir()
        columns.append({name: timed(line, here) for name, line in commands(scale, here)})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(title, ["Command", "Small", "Ten times that"], rows)


def starting(folder, rng, options):
    once("simulate adsb short.cu8 --duration 0.2", folder)
    lines = ["--help", "adsb --help", "train --help", "doctor", "demo"]
    lines += [f"adsb short.cu8 --rate 2.4M{rest}" for rest in (" --decode-only", "")]
    print_table("Starting", ["Command", ""], [[f"`{x}`", timed(x, folder)] for x in lines])


def receiving(folder, rng, options):
    def commands(scale, _):
        make = f"--seed {options.seed} --force --duration"
        yield (
            "`simulate adsb`, 6 s of 40 aircraft",
            (f"simulate adsb a.sigmf-meta --format cu8 --aircraft 40 {make} {6 * scale}"),
        )
        yield "`adsb --decode-only`", "adsb a.sigmf-meta --decode-only"
        yield "`adsb --json`", "adsb a.sigmf-meta --json"
        yield (
            "`adsb` with a registry, station reports and Beast",
            ("adsb a.sigmf-meta --registry known --output station:/dev/null --output beast:-"),
        )
        yield (
            "`simulate acars`, 6 s of a 2 MS/s band",
            (f"simulate acars b.sigmf-meta --format cu8 --rate 2M {make} {6 * scale}"),
        )
        yield "`acars --json`", "acars b.sigmf-meta --json"
        yield (
            "`simulate acars`, 60 s of audio",
            (f"simulate acars c.wav --format wav-audio {make} {60 * scale}"),
        )
        yield "`acars --json`, of that", "acars c.wav --json"

    at_each_scale("Receiving", folder, commands)


def registry(folder, rng, options):
    def commands(scale, here):
        registries.fill(here / "known", registries.crowd(5_000 * scale))
        (here / "export").write_text(registries.export_of(here / "known"))
        yield "`registry list`, 5,000 aircraft", "registry list --registry known"
        yield "`registry show`", "registry show 000001 --registry known"
        yield "`registry export`", "registry export --registry known"
        yield "`registry import`", "registry import export --replace --registry known"

    at_each_scale("The registry", folder, commands)


def research(folder, rng, options):
    def commands(scale, here):
        sky = f"--aircraft 20 --ghosts 4 --seed {options.seed} --duration {6 * scale}"
        once(f"simulate adsb a.sigmf-meta --format cu8 {sky}", here)
        once("adsb a.sigmf-meta --record bursts", here)
        yield (
            "`train`, 2 epochs on 6 s of 24 aircraft",
            ("train bursts --epochs 2 --least-bursts 10 --split burst --out model --force"),
        )
        yield "`evaluate`", "evaluate model bursts"
        yield "`adsb --model`", "adsb a.sigmf-meta --model model --json"
        yield "`link` of those bursts", "link bursts"

        table = device_tables.generate(1_000 * scale, rng)
        table, hidden = device_tables.split(table, rng)
        device_tables.write_table(here / "devices.csv", table)
        device_tables.write_pairs(here / "pairs.csv", pairwise(hidden))
        yield "`link train`, 1,000 devices", "link train devices.csv --out links --force"
        yield "`link score`", "link score links devices.csv pairs.csv"
        yield "`link predict`", "link predict links devices.csv"

    at_each_scale("Research", folder, commands)


if __name__ == "__main__":
    main(__doc__, {each.__name__: each for each in (starting, receiving, registry, research)})
