id: skyprint_station_reporter
label: Station Reporter
flags: [python]

parameters:
-   id: link
    label: Link
    dtype: enum
    default: '"adsb"'
    options: ['"adsb"', '"acars"']
    option_labels: [ADS-B, ACARS]
-   id: station
    label: Station
    dtype: string
    default: ''
    hide: ${ 'none' if station else 'part' }
-   id: watched
    label: Watched Blocks
    dtype: string
    default: ''

inputs:
-   domain: message
    id: in

outputs:
-   domain: message
    id: out

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.station_reporter(
            link=${link},
            station=${station},
            watched=lambda: [getattr(self, name) for name in ${watched}.split()],
        )

documentation: |-
    Condenses a monitor's output for a Dashboard Sink, or an Output Sink in the Station format.

    Input: the monitor's messages, alerts and events.

    Output: each second, one PDU for each aircraft heard and one for the receiver's health. Alerts
    and events pass at once.

    Station: the same name as the monitor's.
    Watched Blocks: the IDs, with spaces between, of the Radio Source, monitor and Output Sinks
        whose counters are to be reported.

file_format: 1
