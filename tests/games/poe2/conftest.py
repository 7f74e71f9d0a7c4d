import json

import pytest


@pytest.fixture(scope="session")
def oracle(oracles):
    """Exact odds, optimal costs and best moves that were worked out independently of this project."""
    return json.loads((oracles / "poe2" / "oracle.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def class_oracle(oracles):
    """Exact odds on other classes, of goals as values, and of desecration."""
    return json.loads((oracles / "poe2" / "oracle-classes.json").read_text(encoding="utf-8"))
