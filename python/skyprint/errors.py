"""The exceptions that carry a message meant for the user."""


class SkyprintError(Exception):
    """A failure that one line explains: bad input, a missing file, a block that failed."""


class SettingError(SkyprintError, ValueError):
    """What a C++ block raises for an argument that it refuses."""
