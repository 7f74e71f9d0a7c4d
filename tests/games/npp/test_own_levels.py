"""A user's own levels: which are set aside for testing, which are skipped, and how ignored enemies are marked."""

import json
from dataclasses import replace

import pytest

import playmill
from playmill import InputError
from playmill.envs.sources import find_game
from playmill.games.npp import level as kinds
from playmill.games.npp.commands import ReplayCommand, SolveCommand
from playmill.games.npp.formats import level_file, replay_file
from playmill.runs.policy_source import find_player
from support.ninjas import RIGHT, at, level_of

TINY = {"total_timesteps": 1000, "num_envs": 16, "hidden": [8], "final_episodes": 6, "threads": 1, "quiet": True}
ROCKET = (kinds.NAMES.index("rocket_launcher"), *at(0, 0))


def hall(length, *more):
    return level_of("ns" + "." * length + "e", *more, title=f"hall {length}")


def write(folder, lengths):
    folder.mkdir()
    for number, length in enumerate(lengths):
        (folder / str(number)).write_bytes(level_file(hall(length)))
    return str(folder)


def lengths_in(game):
    """Those of its halls, read from where their exits are."""
    entities = game.tables.entities
    return [int(x) // 24 - 3 for x in entities.x[entities.kind == kinds.EXIT]]


def new_run(**settings):
    return find_game("npp").build(settings).spec.for_policy().compiled_game


def test_a_fifth_is_set_aside_by_content_with_all_of_its_copies(tmp_path):
    game = new_run(levels=write(tmp_path / "plain", range(15)))
    tested = sorted(lengths_in(game))
    assert tested == [1, 2, 13], "stored runs rely on this choice"
    assert sorted(tested + lengths_in(game.for_training)) == list(range(15))
    assert not game.evaluates_training_cases

    copies = write(tmp_path / "copies", reversed(range(15)))
    for length in range(15):
        copy = replace(hall(length), records=hall(length).records[::-1].copy(), title="again")
        (tmp_path / "copies" / f"replay {length}").write_bytes(replay_file(copy, RIGHT * 9, wins=False))
    game = new_run(levels=copies)
    assert sorted(lengths_in(game)) == tested
    assert sorted(lengths_in(game.for_training)) == sorted([*set(range(15)) - set(tested)] * 2)


@pytest.mark.parametrize(
    ("levels", "test_levels", "trained", "is_seen"),
    [
        ([1, 2, 3] * 4, None, [1, 2, 3] * 4, True),
        ([1, 2, 3], [3, 4], [1, 2], False),
        ([1, 2], [1, 2, 3], [1, 2], True),
    ],
)
def test_a_test_on_training_levels_says_so(tmp_path, levels, test_levels, trained, is_seen):
    game = new_run(levels=write(tmp_path / "a", levels), test_levels=test_levels and write(tmp_path / "b", test_levels))
    assert (lengths_in(game), lengths_in(game.for_training)) == (test_levels or [1, 2, 3], trained)
    assert game.evaluates_training_cases == is_seen


def test_a_policy_is_judged_on_the_levels_that_it_has_not_trained_on(tmp_path, caplog):
    own, more = write(tmp_path / "own", range(10)), write(tmp_path / "more", range(13))
    run = playmill.train("npp", out=tmp_path / "run", game_settings={"levels": own, "max_frames": 40}, **TINY).run

    def judged(policy, **settings):
        game = find_player(policy).open_game(None, settings).compiled_game
        return lengths_in(game), game.evaluates_training_cases

    aside, is_seen = judged(run)
    assert (len(aside), is_seen) == (2, False)
    assert judged(run, levels=more) == ([*aside, 10, 11, 12], False)
    assert judged(run, test_levels=own) == (list(range(10)), True)
    for stranger in ("npp@trained", "npp@random"):
        assert judged(stranger, levels=own) == (list(range(10)), False)

    playmill.resume(run, total_timesteps=2000, quiet=True)
    assert (judged(run), caplog.text) == ((aside, False), "")
    with pytest.raises(InputError, match="must keep its levels"):
        playmill.resume(run, total_timesteps=3000, game_settings={"levels": more}, quiet=True)


def test_a_run_of_the_first_version_has_trained_on_all_of_its_levels(tmp_path):
    game = (
        find_game("npp").build({"levels": write(tmp_path / "own", range(10))}).spec.for_policy(version=1).compiled_game
    )
    assert lengths_in(game) == lengths_in(game.for_training) == list(range(10))
    assert (game.version, game.evaluates_training_cases) == (1, True)


@pytest.fixture
def folder(tmp_path):
    """Replays of a plain level and of one with a rocket, a damaged file, and a level without inputs."""
    contents = [replay_file(level, RIGHT * 99, wins=True) for level in (hall(1), hall(2, ROCKET))]
    for number, content in enumerate([*contents, contents[0][:-1], level_file(hall(3))], start=1):
        (tmp_path / str(number)).write_bytes(content)
    return tmp_path


def test_the_commands_skip_and_list_what_they_cannot_play(folder):
    results, text = SolveCommand(seconds=1e-9).run(str(folder))
    assert [(each["index"], bool(each["skipped"])) for each in results] == [
        (1, False),
        (2, True),
        (3, True),
        (4, False),
    ]
    assert all(words in text for words in ("rocket launcher", "cut short", "Skipped 2"))
    assert SolveCommand(index=4, seconds=1e-9).run(str(folder))[0][0]["title"] == "hall 3"
    with pytest.raises(InputError, match="cut short"):
        SolveCommand(index=3).run(str(folder))

    for files in ([folder], sorted(folder.iterdir())):
        results, text = ReplayCommand().run(*map(str, files))
        assert [each["outcome"] for each in results] == ["win", None, None, None]
        assert text.count("Skipped") == 3
    with pytest.raises(InputError, match="missing"):
        ReplayCommand().run(str(folder), str(folder / "missing"))


def test_the_commands_mark_a_win_that_ignored_enemies(folder):
    for results, text in (
        ReplayCommand(ignore_unmodelled=True).run(str(folder / "1"), str(folder / "2")),
        SolveCommand(ignore_unmodelled=True, seconds=1e-9).run(str(folder)),
    ):
        assert [each["ignored"] for each in results[:2]] == [[], ["rocket_launcher"]]
        assert ["ignoring its rocket" in line for line in text.splitlines()[:2]] == [False, True]


@pytest.mark.parametrize(("ignore", "words"), [(False, "Skipped 2 levels"), (True, "ignored in 1 of 3 levels")])
def test_an_evaluation_says_what_it_skipped_and_ignored(folder, ignore, words):
    settings = {"levels": str(folder), "ignore_unmodelled": ignore, "max_frames": 200}
    evaluation = playmill.evaluate("npp@trained", game_settings=settings, episodes=3, threads=1)
    assert words in json.dumps(evaluation.to_json())
