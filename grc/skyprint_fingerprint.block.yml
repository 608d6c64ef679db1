id: skyprint_fingerprint
label: Fingerprint
flags: [python]

inputs:
-   domain: message
    id: in

outputs:
-   domain: message
    id: out
    optional: true

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.fingerprint()

documentation: |-
    Measures the transmitter's physical traits from each burst. It needs no training.

    Input: PDUs from either receiver, or from IQ Segmenter.

    Output: the same PDUs, with embedding, embedding_variance and model_id.

file_format: 1
