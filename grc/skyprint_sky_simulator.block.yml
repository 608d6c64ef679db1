id: skyprint_sky_simulator
label: Sky Simulator
flags: [python]

parameters:
-   id: link
    label: Link
    dtype: enum
    default: '"adsb"'
    options: ['"adsb"', '"acars"']
    option_labels: [ADS-B, ACARS]
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: duration_s
    label: Duration (s)
    dtype: real
    default: 0
-   id: aircraft
    label: Aircraft
    dtype: int
    default: 6
-   id: takeover_s
    label: Takeover At (s)
    dtype: raw
    default: None
-   id: seed
    label: Seed
    dtype: int
    default: 1
    hide: part

outputs:
-   domain: stream
    dtype: complex

asserts:
- ${ (2e6 if 'adsb' in link else 12e3) <= sample_rate <= (100e6 if 'adsb' in link else 20e6) }
- ${ duration_s >= 0 }
- ${ 0 <= aircraft <= 2000 }
- ${ seed >= 0 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.sky_simulator(
            link=${link},
            sample_rate=${sample_rate},
            duration_s=${duration_s},
            aircraft=${aircraft},
            takeover_s=${takeover_s},
            seed=${seed},
        )

documentation: |-
    Simulates aircraft whose transmitters differ as real ones do, and a ground station. Follow
    it with a Throttle to run in real time.

    Output: IQ with rx_time, rx_rate and rx_freq tags.

    Sample Rate: 2 MS/s or more for ADS-B; 12 kS/s or more for ACARS.
    Duration: 0 never ends.
    Takeover At: from then on, a software radio sends under the first aircraft's identity. None
        for no impostor.
    Seed: the same seed gives the same sky.

file_format: 1
