"""Fixtures for the tests of N++."""

import pytest

from playmill.games.npp import kinds
from playmill.games.npp.formats import level_file, replay_file
from support.npp import RIGHT, at, hall


@pytest.fixture
def mixed_folder(tmp_path):
    """A folder with files 1 to 4: a replay, a replay with a rocket, a damaged replay, and a level without inputs."""
    rocket = (kinds.ROCKET_LAUNCHER, *at(1, 0))
    plain = replay_file(hall(1), RIGHT * 99, wins=True)
    contents = [plain, replay_file(hall(2, rocket), RIGHT * 99, wins=True), plain[:-1], level_file(hall(3))]
    for number, content in enumerate(contents, start=1):
        (tmp_path / str(number)).write_bytes(content)
    return tmp_path
