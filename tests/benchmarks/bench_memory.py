"""Peak memory of the whole job on a short and a 2 GB recording of the busy sky."""

import adsb_signals as signals
from adsb_decoders import skyprint
from measuring import main, print_table, run

RATE = 2.4e6


def memory(folder, rng, options):
    fleet, piece, path = signals.draw_fleet(rng, real_mix=True), folder / "piece", folder / "sky"
    signals.write_cu8(piece, rng, fleet, signals.poisson_sky(rng, fleet, 2000, 4), RATE)
    rows = []
    for size in (0.2e9, 2e9):
        with path.open("wb") as file:
            while file.tell() < size:
                file.write(piece.read_bytes())
        command = skyprint("--output", "json:/dev/null")(path, RATE)
        rows.append([f"{path.stat().st_size / 1e9:.1f}", f"{run(command, path).peak_mb:.0f}"])
    print_table("Memory", ["Recording, GB", "Peak, MB"], rows)


if __name__ == "__main__":
    main(__doc__, {"memory": memory})
