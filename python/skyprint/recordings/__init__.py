"""Recordings: raw IQ, WAV and SigMF."""
