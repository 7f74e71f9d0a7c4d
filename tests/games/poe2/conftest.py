import json

import pytest


@pytest.fixture(scope="session")
def oracle(oracles):
    """Exact odds, optimal costs and best moves that were worked out independently of this project."""
    return json.loads((oracles / "poe2" / "oracle.json").read_text(encoding="utf-8"))
