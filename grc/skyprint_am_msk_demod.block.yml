id: skyprint_am_msk_demod
label: AM-MSK Demod
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: decimation
    label: Decimation
    dtype: int
    default: 10

inputs:
-   domain: stream
    dtype: complex

outputs:
-   domain: stream
    dtype: float

asserts:
- ${ decimation >= 1 }
- ${ 12e3 <= sample_rate / max(decimation, 1) <= 500e3 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.am_msk_demod(
            sample_rate=${sample_rate},
            decimation=${decimation},
        )

documentation: |-
    Delay-multiply demodulator for ACARS: the envelope times itself one bit earlier. ACARS
    Receiver is more sensitive; this is the chain of Yin et al., stage by stage.

    Input: IQ of one channel at 0 Hz.

    Output: soft values, positive where a bit equals the one before. There is no delay.

    Decimation: must leave 12 to 500 kS/s.

file_format: 1
