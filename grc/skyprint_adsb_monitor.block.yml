id: skyprint_adsb_monitor
label: ADS-B Monitor
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: lat_deg
    label: Station Latitude
    dtype: raw
    default: None
    hide: ${ 'part' if lat_deg is None else 'none' }
-   id: lon_deg
    label: Station Longitude
    dtype: raw
    default: None
    hide: ${ 'part' if lon_deg is None else 'none' }
-   id: decode_only
    label: Fingerprints
    dtype: enum
    default: 'False'
    options: ['False', 'True']
    option_labels: ['Yes', No (decode only)]
-   id: overload
    label: Overload
    dtype: enum
    default: '"wait"'
    options: ['"wait"', '"shed"']
    option_labels: [Wait (recording), Shed (radio)]
-   id: station
    label: Station
    dtype: string
    default: ''
    hide: ${ 'none' if station else 'part' }

inputs:
-   domain: stream
    dtype: complex

outputs:
-   domain: message
    id: messages
    optional: true
-   domain: message
    id: alerts
    optional: true

asserts:
- ${ 2e6 <= sample_rate <= 100e6 }
- ${ (lat_deg is None) == (lon_deg is None) }
- ${ lat_deg is None or abs(lat_deg) <= 90 }
- ${ lon_deg is None or abs(lon_deg) <= 180 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.adsb_monitor(
            sample_rate=${sample_rate},
            lat_deg=${lat_deg},
            lon_deg=${lon_deg},
            decode_only=${decode_only},
            overload=${overload},
            station=${station},
        )

documentation: |-
    The whole job for ADS-B and Mode S: receiver, decoder, fingerprint and rogue detector.

    Input: IQ centred on 1090 MHz, at any scale.

    Outputs:
    messages: one PDU a burst, with its fields, score, status and samples.
    alerts: one PDU when an identity starts to be sent by another transmitter.

    Sample Rate: 2 to 100 MS/s.
    Station Latitude, Longitude: degrees, or None. Needed for positions on the ground.
    Overload: Wait holds a recording back until the blocks downstream catch up. Shed drops
        samples instead, as a radio needs.
    Station: a name for this receiver, put on every message.

    GNU Radio's own message sinks stop when the first of several senders ends, and lose the
    rest. Use Output Sink where connections meet.

file_format: 1
