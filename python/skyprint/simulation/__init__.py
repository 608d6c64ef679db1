"""Simulated transmitters, the path to a receiver, and whole skies made of them.

Nothing here is shared with the receivers or the fingerprint, so a mistake in one side
is not cancelled by the same mistake in the other.
"""
