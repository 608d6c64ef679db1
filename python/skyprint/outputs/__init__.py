"""Formats and the destinations that they are written to. Any format goes to any destination."""
