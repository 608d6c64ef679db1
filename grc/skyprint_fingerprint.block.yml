id: skyprint_fingerprint
label: Fingerprint
flags: [python]

parameters:
-   id: model
    label: Model
    dtype: file_open
    default: ''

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
        skyprint.fingerprint(${model})

documentation: |-
    Measures the transmitter's physical traits from each burst, or runs a trained network on it.

    Input: PDUs from either receiver, or from IQ Segmenter.

    Output: the same PDUs, with embedding, embedding_variance and model_id. A trained model adds recognised: the label of the transmitter, or null for none that it knows.

    Model: a file from "skyprint train". Empty uses the physical traits, which need no training.

file_format: 1
