title: gr-skyprint
version: 0.1.0
brief: ADS-B and ACARS receivers that fingerprint each transmitter and catch impostors
tags:
  - ADS-B
  - Mode S
  - ACARS
  - RF fingerprinting
author:
  - The gr-skyprint maintainers
copyright_owner:
  - The gr-skyprint maintainers
license: GPL-3.0-or-later
gr_supported_version:
  - v3.10
description: |-
  Receives ADS-B and VHF ACARS, measures each transmitter's hardware traits from its
  waveform, and says when an identity is used by the wrong transmitter. It only receives.
