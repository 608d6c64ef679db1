"""The GNU Radio blocks. Once any is loaded, a failure in a flowgraph ends the program."""

from .supervision import watch_for_failures

watch_for_failures()
