"""Recordings: raw samples, WAV, SigMF and GNU Radio's own. `opening` is the way in."""
