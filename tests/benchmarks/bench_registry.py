"""CPU time and peak memory of each use of a registry, at a busy site's size and at the limit."""

from dataclasses import replace

from measuring import SKYPRINT, main, print_table, run
from registries import ADSB_SETUP, crowd, fill

SIZES = (10_000, 100_000)


def commands(folder, rng, options):
    sky, columns = folder / "sky.sigmf-meta", []
    run([*SKYPRINT, "simulate", "adsb", sky, "--duration", 2])
    for count in SIZES:
        known, export, copy = (folder / f"{name}{count}" for name in ("known", "export", "copy"))
        fill(known, crowd(count - 100, replace(ADSB_SETUP, sample_rate=2_400_000)))
        uses = {
            "Receive 2 s, from start-up to saving": ["adsb", sky, "--registry", known],
            "`list`": ["registry", "list", "--registry", known],
            "`show`": ["registry", "show", "000001", "--registry", known],
            "`export`": ["registry", "export", export, "--registry", known],
            "`import`": ["registry", "import", export, "--registry", copy],
            "`forget --all`": ["registry", "forget", "--all", "--setup", 1, "--registry", known],
        }
        runs = (run([*SKYPRINT, *words], sky) for words in uses.values())
        columns.append([f"{each.cpu_s:.1f} s, {each.peak_mb:.0f} MB" for each in runs])
        columns[-1].append(f"{known.stat().st_size / 1e6:.0f} MB")
    rows = zip([*uses, "The file"], *columns, strict=True)
    print_table("Registry", ["ADS-B identities", *(f"{count:,}" for count in SIZES)], rows)


if __name__ == "__main__":
    main(__doc__, {"commands": commands})
