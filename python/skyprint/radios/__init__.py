"""Live radios. Each runs in a process of its own, so that a driver cannot take us down."""
