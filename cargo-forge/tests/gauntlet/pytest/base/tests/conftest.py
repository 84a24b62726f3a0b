import json
from pathlib import Path

import pytest


@pytest.fixture
def rate():
    return 120


@pytest.fixture
def trips():
    return json.loads((Path(__file__).parent / 'data' / 'trips.json').read_text())
