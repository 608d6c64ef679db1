"""From a burst's waveform to the embedding by which transmitters are compared."""
