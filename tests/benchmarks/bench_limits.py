"""How soon each command refuses an input past its limits, under a cap on memory and time."""

import gzip
import json
import shlex
import struct
import tarfile
import zipfile

import numpy as np
from measuring import SKYPRINT, main, print_table, run
from recording_files import sigmf_meta, wav

# Of address space, most of which torch's libraries take.
CAPPED = ["timeout", 20, "prlimit", f"--as={3 << 30}"]
REFUSALS = (1, 2)

LINES = """
adsb small.cu8 --rate 1e12
acars small.cu8 --rate 1G
adsb huge.sigmf-meta
adsb captures.sigmf-meta
adsb packed.sigmf.gz
acars chunk.wav
acars channels.wav
adsb --config /dev/zero
simulate adsb - --format cu8 --duration 1e9
simulate adsb week.cf32 --duration 600000 --rate 100M
simulate adsb a.cu8 --aircraft 1000000
simulate acars a.cu8 --rate 10G
registry import /dev/zero --registry known
registry import count.jsonl --registry known
adsb small.cu8 --rate 2M --registry huge.sigmf-meta
adsb small.cu8 --rate 2M --model huge.sigmf-meta
train shape.npz --out model
train long.npz --out model
train fine.npz --out model --batch-size 2000000000
link train /dev/zero --out model
link train rows.csv --out model
"""


def make_inputs(folder, rng):
    (folder / "small.cu8").write_bytes(bytes(1000))
    with (folder / "huge.sigmf-meta").open("wb") as file:
        file.truncate(100 << 30)
    captures = [{"sample_start": n} for n in range(250_001)]
    (folder / "captures.sigmf-meta").write_bytes(sigmf_meta("cu8", 2e6, captures))
    (folder / "captures.sigmf-data").write_bytes(bytes(1000))
    member = tarfile.TarInfo("a.sigmf-meta")
    member.size = 8 << 30
    packed = gzip.compress(member.tobuf()) + gzip.compress(bytes(64 << 20)) * 129
    (folder / "packed.sigmf.gz").write_bytes(packed)

    (folder / "chunk.wav").write_bytes(b"RIFF\0\0\0\0WAVEjunk" + struct.pack("<I", 4_000_000_000))
    (folder / "channels.wav").write_bytes(wav(np.zeros((8, 1000)), 48000))
    heading = {"format": "gr-skyprint registry", "version": 1, "identities": 10**9}
    (folder / "count.jsonl").write_text(json.dumps(heading))

    labels = {"label": np.arange(40) % 2, "sample_rate": 1e6}
    np.savez(folder / "shape.npz", **labels)
    with zipfile.ZipFile(folder / "shape.npz", "a") as archive, archive.open("iq.npy", "w") as iq:
        header = {"descr": "<c8", "fortran_order": False, "shape": (10**9, 10**6)}
        np.lib.format.write_array_header_1_0(iq, header)
    np.savez_compressed(folder / "long.npz", iq=np.ones((40, 2**20 + 1), np.int8), **labels)
    np.savez(folder / "fine.npz", iq=rng.random((40, 2**20), np.float32), **labels)
    rows = (f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}\n" for n in range(300_001))
    (folder / "rows.csv").write_text("ip\n" + "".join(rows))


def refusals(folder, rng, options):
    make_inputs(folder, rng)
    rows = []
    for line in LINES.strip().splitlines():
        cost = run([*CAPPED, *SKYPRINT, *shlex.split(line)], folder=folder, statuses=REFUSALS)
        rows.append([f"`{line}`", f"{cost.wall_s:.1f}", f"{cost.peak_mb:.0f}", cost.last_words])
    print_table("Refusals", ["Command", "Seconds", "Peak MB", "Message"], rows)


if __name__ == "__main__":
    main(__doc__, {"refusals": refusals})
