id: skyprint_emitter_linker
label: Emitter Linker
flags: [python]

parameters:
-   id: period_s
    label: Period (s)
    dtype: real
    default: '5'
-   id: across_days
    label: Link Across Days
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
-   id: overload
    label: Overload
    dtype: enum
    default: '"wait"'
    options: ['"wait"', '"shed"']
    option_labels: [Wait (recording), Shed (radio)]

inputs:
-   domain: message
    id: in

outputs:
-   domain: message
    id: groups
    optional: true

asserts:
- ${ period_s >= 1 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.emitter_linker(${period_s}, ${across_days}, ${overload})

documentation: |-
    Finds identities that have the same transmitter: one software radio behind many addresses, or
    an aircraft that changed its address. It trains on the sky that it hears, in a thread of its
    own, and needs the research extra. It raises no alert: Rogue Detector does that.

    Input: PDUs from Fingerprint, Rogue Detector or a monitor's messages port.

    Output: each period, one PDU for each group that is being heard, with kind, identities and
    score. Output Sink writes them in its json format.

    Link Across Days: also links visits that are far apart. This can undo privacy addresses.

    Overload: if a review is still running when the next is due, Wait holds the stream back, and
    Shed puts the review off.

file_format: 1
