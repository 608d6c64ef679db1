"""What a trained model and the recorder cost in a flowgraph, and what training costs."""

import os
import time

import numpy as np
import torch
from gnuradio import gr, skyprint
from gnuradio.skyprint.blocks.block_source import BlockSource
from gnuradio.skyprint.blocks.collector import Collector
from gnuradio.skyprint.fingerprinting.model_file import save_model
from gnuradio.skyprint.training.settings import settings_for
from gnuradio.skyprint.training.workflow import train
from labelled import SLOTS_S, fleet_of, visits_of
from measuring import SKYPRINT, main, print_table, run

ARCH = {"adsb": "dae-dml", "acars": "drsn-bilstm"}
#: Bursts of each aircraft in the signal, and how often that is played.
PLAYED = {"adsb": (200, 5), "acars": (10, 5)}


def rate_through(link, signal, plays, **options):
    """Bursts for each second of CPU time, through the whole monitor."""
    flowgraph, sink = gr.top_block(), Collector()
    blocks = (burst.samples[np.newaxis] for _ in range(plays) for burst in signal.waveforms())
    source = BlockSource("bursts", iter([np.hstack(list(blocks))]), [np.complex64], [])
    monitor = getattr(skyprint, f"{link}_monitor")(signal.sample_rate, **options)
    flowgraph.connect(source, monitor)
    flowgraph.msg_connect(monitor, "messages", sink, "in")
    started = time.process_time()
    skyprint.run(flowgraph)
    return len(sink.records) / (time.process_time() - started)


def flowgraph(folder, rng, options):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    rows = []
    for link, (each, plays) in PLAYED.items():
        fleet, model = fleet_of(link, 9, options.seed), folder / link
        save_model(train(visits_of(fleet, 3, 4, 1), settings_for(ARCH[link], epochs=1)), model)
        signal = visits_of(fleet, 1, each, 2, cut=SLOTS_S[link])
        uses = {}, {"model": str(model)}, {"record": str(folder / f"{link}-bursts")}
        rows.append([link, *(f"{rate_through(link, signal, plays, **use):,.0f}" for use in uses)])
    print_table(
        "Bursts a CPU second through a monitor, on one core (simulated)",
        ["Link", "Built-in fingerprint", "Trained model", "Built-in, recording"],
        rows,
    )


def commands(folder, rng, options):
    """The larger set shows what grows with the data."""
    rows = []
    for count in (100, 10_000):
        arrays, model = folder / f"{count}.npz", folder / f"{count}.model"
        iq = rng.standard_normal((count, 600), np.float32).view(np.complex64)
        np.savez(arrays, iq=iq, label=np.arange(count) % 10, sample_rate=2.4e6)
        for name, arguments in {
            "train --epochs 1": ["train", arrays, "--out", model, "--epochs", 1],
            "evaluate": ["evaluate", model, arrays],
            "evaluate --report": ["evaluate", model, arrays, "--report", folder / "report.html"],
        }.items():
            cost = run([*SKYPRINT, *arguments, "--threads", 1], arrays)
            rows.append([name, f"{count:,}", f"{cost.cpu_s:.1f}"])
    print_table("Commands", ["Command", "Bursts of 300 samples", "CPU seconds"], rows)


if __name__ == "__main__":
    main(__doc__, {"commands": commands, "flowgraph": flowgraph})
