id: skyprint_output_sink
label: Output Sink
flags: [python]

parameters:
-   id: format
    label: Format
    dtype: enum
    default: '"table"'
    options: ['"table"', '"json"', '"alerts"', '"avr"']
    option_labels: [Table, JSON lines, Alerts only (JSON), AVR]
-   id: destination
    label: Destination
    dtype: file_save
    default: '-'

inputs:
-   domain: message
    id: in

asserts:
- ${ len(destination) > 0 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.output_sink(
            format=${format},
            destination=${destination},
        )

documentation: |-
    Writes messages and alerts out. Any number of skyprint blocks may be connected to it, and
    nothing is lost when they end.

    Input: PDUs.

    Destination: - for standard output, or a file, which is added to.

file_format: 1
