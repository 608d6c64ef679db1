"""The exception that carries a message meant for the user."""


class SkyprintError(Exception):
    """A failure that one line explains: bad input, a missing file, a block that failed."""
