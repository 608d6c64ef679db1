"""Decides, burst by burst, whether an identity is still sent by the transmitter it began with."""
