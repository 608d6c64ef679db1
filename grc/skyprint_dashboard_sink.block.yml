id: skyprint_dashboard_sink
label: Dashboard Sink
flags: [python]

parameters:
-   id: address
    label: Address
    dtype: string
    default: 127.0.0.1:8090

inputs:
-   domain: message
    id: in

asserts:
- ${ len(address) > 0 }

templates:
    imports: from gnuradio import skyprint
    make: skyprint.dashboard_sink(address=${address})

documentation: |-
    Serves the read-only web dashboard, and Prometheus metrics at /metrics.

    Input: PDUs from any number of Station Reporters.

    Address: HOST:PORT, or a port on loopback.

file_format: 1
