import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def recordings():
    """The folder of public off-air recordings; docs/testing.md lists them."""
    data = os.environ.get("SKYPRINT_TEST_DATA")
    if not data:
        pytest.skip("SKYPRINT_TEST_DATA is not set, so there are no off-air recordings")
    return Path(data) / "recordings"
