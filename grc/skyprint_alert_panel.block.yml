id: skyprint_alert_panel
label: QT GUI Alert Panel
flags: [python]

parameters:
-   id: gui_hint
    label: GUI Hint
    dtype: gui_hint
    hide: part

inputs:
-   domain: message
    id: in

templates:
    imports: from gnuradio import skyprint
    make: |-
        skyprint.alert_panel()
        ${gui_hint() % 'self.{}.widget'.format(id)}

documentation: |-
    Lists the latest thousand alerts in the window, as plain text.

    Input: a monitor's alerts, and its events to show when each is over.

file_format: 1
