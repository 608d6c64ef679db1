"""Tiny runs of the papers' experiments, and the simulated 802.11a radios."""

import re

import bench_dae_dml
import bench_drsn_bilstm
import experiments
import numpy as np
import pytest
from gnuradio.skyprint.simulation.wifi import SAMPLE_RATE, WifiRadio
from wavelets import denoised


@pytest.mark.filterwarnings("ignore:n_neighbors")
@pytest.mark.parametrize(
    ("benchmark", "section"),
    [(module, name) for module in (bench_dae_dml, bench_drsn_bilstm) for name in module.SECTIONS],
)
def test_each_experiment_gives_a_table_of_shares(benchmark, section, capsys, monkeypatch):
    for name, tiny in (("KNOWN", 2), ("ROGUES", 2), ("VISITS", 3), ("RADIOS", 2)):
        monkeypatch.setattr(bench_dae_dml, name, tiny)
    monkeypatch.setattr(bench_drsn_bilstm, "FLEET", 3)
    experiments.main("", benchmark.SECTIONS, [section, "--epochs=1", "--bursts=3", "--fleets=1"])
    figures = [float(cell) for cell in re.findall(r"\| (-?\d\.\d{3}) ", capsys.readouterr().out)]
    assert len(figures) >= 3
    assert max(map(abs, figures)) <= 1


def test_a_flawless_radio_sends_the_standards_frame():
    frame = WifiRadio().send(2000, np.random.default_rng(1))
    assert frame[:144] == pytest.approx(frame[16:160], abs=1e-5)
    assert frame[160:256] == pytest.approx(frame[224:320], abs=1e-5)
    # The standard's example has 0.046 + 0.046j, -0.132 + 0.002j, and 0.156, -0.005 - 0.120j.
    scaled = frame / frame[192] * 0.156
    expected = [0.046 + 0.046j, -0.132 + 0.002j, -0.005 - 0.120j]
    assert scaled[[0, 1, 193]] == pytest.approx(expected, abs=1.5e-3)
    symbols = frame[320:].reshape(-1, 80)
    assert symbols[:, :16] == pytest.approx(symbols[:, 64:], abs=1e-5)
    assert (abs(np.fft.fft(symbols[:, 16:])) > 1e-3).sum(axis=1).tolist() == [52] * 21


def test_a_radios_carrier_shows_between_its_long_training_symbols():
    frame = WifiRadio(carrier_hz=5e3).send(400, np.random.default_rng(1))
    turn = np.angle(np.vdot(frame[192:256], frame[256:320]))
    assert turn / (2 * np.pi) * SAMPLE_RATE / 64 == pytest.approx(5e3, abs=1)


def test_wavelet_denoising_takes_noise_from_a_slow_signal():
    rng = np.random.default_rng(1)
    clean = np.exp(2j * np.pi * 0.005 * np.arange(4001))
    noise = rng.normal(0, 0.2, (4001, 2)) @ [1, 1j]
    assert np.std(denoised(clean + noise) - clean) < np.std(noise) / 3
