"""A disk that fills, for a test in this process."""

import resource
from contextlib import contextmanager


@contextmanager
def files_limited_to(size):
    """As on a full disk, a write past `size` bytes is cut short and the next one fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
