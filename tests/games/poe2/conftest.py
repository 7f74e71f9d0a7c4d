import json

import pytest


@pytest.fixture(scope="session")
def oracle(oracles):
    return json.loads((oracles / "poe2" / "oracle.json").read_text(encoding="utf-8"))
