id: skyprint_acars_deframer
label: ACARS Deframer
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: 40e3

inputs:
-   domain: stream
    dtype: float

outputs:
-   domain: stream
    dtype: float

asserts:
- ${ 4.8e3 <= sample_rate <= 2.4e6 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.acars_deframer(
            sample_rate=${sample_rate},
        )

documentation: |-
    Reads the frame that follows each "sync" tag, and checks it.

    Input: the soft stream from Sync Correlator, with each tag at a +.

    Output: the same stream. Each tag now holds its frame's fields; one with no valid frame is
    removed.

    Sample Rate: of the soft stream.

file_format: 1
