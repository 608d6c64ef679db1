id: skyprint_iq_segmenter
label: IQ Segmenter
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: tag_rate
    label: Tag Stream Rate
    dtype: real
    default: 40e3
-   id: delay_s
    label: Tag Stream Delay (s)
    dtype: real
    default: 0
    hide: part
-   id: lead_s
    label: Lead (s)
    dtype: real
    default: 0.085
-   id: segments
    label: Segments
    dtype: int
    default: 39
-   id: segment_length
    label: Segment Length
    dtype: int
    default: 1024
-   id: tag_key
    label: Tag
    dtype: string
    default: sync
    hide: part
-   id: station
    label: Station
    dtype: string
    default: ''
    hide: ${ 'none' if station else 'part' }

inputs:
-   domain: stream
    dtype: complex
    label: iq
-   domain: stream
    dtype: float
    label: tags

outputs:
-   domain: message
    id: out
    optional: true

asserts:
- ${ sample_rate > 0 and tag_rate > 0 }
- ${ segments >= 1 and segment_length >= 1 }
- ${ segments * segment_length <= 2**24 }
- ${ abs(delay_s) <= 10 and abs(lead_s) <= 10 }

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.iq_segmenter(
            sample_rate=${sample_rate},
            tag_rate=${tag_rate},
            delay_s=${delay_s},
            lead_s=${lead_s},
            segments=${segments},
            segment_length=${segment_length},
            tag_key=${tag_key},
            station=${station},
        )

documentation: |-
    Cuts a window of IQ around each tag of a second stream. At 400 kS/s the defaults give the
    window of Yin et al.

    Inputs:
    iq: the samples to cut.
    tags: a float stream made from them, at any rate.

    Output: one PDU a tag, with the tag's fields, and the segments one after another.

    Tag Stream Delay: how much later an event shows there than in the IQ. 0 for skyprint's
        blocks.
    Lead: how long before the tag the window starts.

file_format: 1
