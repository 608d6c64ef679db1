id: skyprint_output_sink
label: Output Sink
flags: [python]

parameters:
-   id: format
    label: Format
    dtype: enum
    default: '"table"'
    options: ['"table"', '"json"', '"alerts"', '"station"', '"avr"', '"beast"', '"sbs"', '"acarsdec"']
    option_labels: [Table, JSON lines, Alerts only (JSON), Station, AVR, Beast, SBS, acarsdec JSON]
-   id: destination
    label: Destination
    dtype: file_save
    default: '-'
-   id: live
    label: Slow Reader
    dtype: enum
    default: 'False'
    options: ['False', 'True']
    option_labels: [Wait (recording), Shed (radio)]
-   id: station
    label: Station
    dtype: string
    default: ''
    hide: ${ 'none' if destination.startswith('mqtt') else 'all' }
-   id: spool
    label: Alert Spool Folder
    dtype: string
    default: ''
    hide: ${ 'part' if destination.startswith(('mqtt', 'tcp:')) else 'all' }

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
            live=${live},
            station=${station},
            spool=${spool},
        )

documentation: |-
    Writes messages and alerts out. Any number of skyprint blocks may be connected to it, and
    nothing is lost when they end.

    Input: PDUs. The Station format takes those of a Station Reporter.

    Destination: - for standard output, a file to add to, tcp://HOST:PORT, udp://HOST:PORT,
        listen://[HOST]:PORT or mqtt[s]://[USER@]HOST.
    Slow Reader: Shed never holds the flowgraph up, and drops old messages. Alerts are kept.
    Station: names the MQTT topics. Empty takes the host's name.
    Alert Spool Folder: where undelivered alerts outlast the program. Empty keeps them in memory.

file_format: 1
