import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of published ratings and dialogues, which the project does not ship."""
    if not (folder := os.environ.get("EVALSITE_TEST_DATA")):
        pytest.skip("EVALSITE_TEST_DATA is not set")
    return Path(folder)
