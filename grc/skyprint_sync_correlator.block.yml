id: skyprint_sync_correlator
label: Sync Correlator
flags: [python]

parameters:
-   id: samples_per_bit
    label: Samples/Bit
    dtype: real
    default: 40e3 / 2400
-   id: word
    label: Sync Word
    dtype: string
    default: '"111111111101010101010100011010000110100010000000"'
    hide: part
-   id: marked_bit
    label: Tag At Bit
    dtype: int
    default: 8
    hide: part
-   id: differential
    label: Differential
    dtype: enum
    default: 'True'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
    hide: part
-   id: threshold
    label: Threshold
    dtype: float
    default: 0.8

inputs:
-   domain: stream
    dtype: float

outputs:
-   domain: stream
    dtype: float

asserts:
- ${ 2 <= samples_per_bit <= 1000 }
- ${ len(word) >= 8 and set(word) <= set('01') }
- ${ 0 <= marked_bit <= len(word) }
- ${ 0 < threshold < 1 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.sync_correlator(
            samples_per_bit=${samples_per_bit},
            word=${word},
            marked_bit=${marked_bit},
            differential=${differential},
            threshold=${threshold},
        )

documentation: |-
    Tags a sync word, by normalised correlation.

    Input: a soft stream.

    Output: the same stream, with a tag "sync" that holds the correlation and the fraction of a
    sample.

    Sync Word: ones and zeros in the order sent. The default is ACARS's: eight bits of pre-key,
        then + * SYN SYN SOH.
    Tag At Bit: the bit whose start is tagged. The default is the +.
    Differential: the stream is positive where a bit repeats, as AM-MSK Demod's is.

file_format: 1
