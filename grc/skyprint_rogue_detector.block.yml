id: skyprint_rogue_detector
label: Rogue Detector
flags: [python]

inputs:
-   domain: message
    id: in

outputs:
-   domain: message
    id: out
    optional: true
-   domain: message
    id: alerts
    optional: true

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.rogue_detector()

documentation: |-
    Enrols each identity from its first clean bursts (8 for ADS-B, 3 for ACARS), then scores the
    rest. Uplinks and relays are never enrolled.

    Input: PDUs from Fingerprint.

    Outputs:
    out: the same PDUs, with score, status and visit.
    alerts: one PDU when an identity starts to be sent by another transmitter, with the reason.

    GNU Radio's own message sinks stop when the first of several senders ends, and lose the
    rest. Use Output Sink where connections meet.

file_format: 1
