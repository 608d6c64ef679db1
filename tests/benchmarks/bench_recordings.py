"""What each way of storing samples costs to play, and what the simulator costs, in CPU time."""

import tempfile
import time
from pathlib import Path

import numpy as np
import recording_files as files
from gnuradio import blocks, gr, skyprint

COUNT, RATE = 8_000_000, 48_000


def cpu_s(source):
    """The least of three runs, opening included."""

    def once():
        began = time.process_time()
        flowgraph, block = gr.top_block(), source()
        flowgraph.connect(block, blocks.null_sink(gr.sizeof_gr_complex))
        skyprint.run(flowgraph)
        return time.process_time() - began

    return min(once() for _ in range(3))


def recordings(samples):
    def pair(value_type):
        meta = files.sigmf_meta("c" + value_type, RATE)
        return {"a.sigmf-meta": meta, "a.sigmf-data": files.stored_as(samples, value_type)}

    for value_type in ("u8", "i16_le", "i16_be", "f32_le", "f32_be", "f64_le"):
        yield f"SigMF or raw c{value_type}", pair(value_type)
    for value_type in ("u8", "i16_le", "i24_le", "f32_le"):
        yield f"WAV {value_type}", {"a.wav": files.wav(samples, RATE, value_type)}
    yield "archive ci16_le", {"a.sigmf": files.archive(pair("i16_le"))}
    yield "gzip archive ci16_le", {"a.sigmf.gz": files.archive(pair("i16_le"), "gz")}
    yield "FLAC", {"a.flac": files.by_ffmpeg(samples, RATE, "flac", "flac")}


def main():
    noise = np.random.default_rng(1).normal(0, 0.02, 2 * COUNT).view(complex)
    print("| Recording | ns a sample |\n|---|---|")
    for name, content in recordings(noise):
        with tempfile.TemporaryDirectory() as folder:
            path = files.saved(Path(folder), content)
            spent_s = cpu_s(lambda path=path: skyprint.recording_source(path, audio_channels=0))
        print(f"| {name} | {spent_s / COUNT * 1e9:.1f} |")

    print("\n| Simulated sky | CPU for each second |\n|---|---|")
    skies = [("adsb", 2.4e6, 2, 12), ("adsb", 2.4e6, 1, 120), ("acars", 48e3, 20, 4)]
    for sky in [*skies, ("acars", 2e6, 2, 4)]:
        spent_s = cpu_s(lambda sky=sky: skyprint.sky_simulator(*sky))
        link, rate, duration_s, aircraft = sky
        print(f"| {link}, {rate:,.0f} S/s, {aircraft} aircraft | {spent_s / duration_s:.3f} s |")


if __name__ == "__main__":
    main()
