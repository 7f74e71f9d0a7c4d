"""`balatro replay`, `balatro score` and `play balatro`, with files and words as people give them."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playmill import InputError
from playmill.cli.main import main
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.breakdown import score_case
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start
from playmill.games.balatro.text.traces import read_move

HAND = {"played": ["KS", "KH glass"], "jokers": ["j_joker foil"], "seed": "A"}
STEPS = [{"action": {"type": "select_blind"}}, {"action": {"type": "play_hand", "cards": [0]}}]
TRACE = {"seed": "TEST", "deck": "b_red", "stake": 1, "start": {"level": 50}, "steps": STEPS}


@pytest.fixture
def run(capsys, tmp_path):
    def run(verb, content, *flags):
        file = tmp_path / "in.jsonl"
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return main(["balatro", verb, str(file), *flags]), *capsys.readouterr()

    return run


def test_score_gives_its_steps(run):
    assert json.loads(run("score", HAND, "--json")[1]) == {"hand": "Pair", "score": 640}
    assert [" ".join(line.split()) for line in run("score", HAND)[1].splitlines()] == [
        "Pair: 640",
        "Pair, level 1 10 × 2",
        "KS 20 × 2",
        "KH glass 30 × 4",
        "Joker's edition 80 × 4",
        "Joker 80 × 8",
    ]


def test_replay_writes_the_states_and_reads_its_own_output(run):
    line = run("replay", TRACE, "--json")[1]
    phases = [step["state"]["phase"] for step in json.loads(line)["steps"]]
    assert (json.loads(line)["initial"]["phase"], phases) == ("blind_select", ["play", "cash_out"])
    assert run("replay", line.encode(), "--json")[1] == line
    assert run("replay", TRACE)[1] == "TEST: still going in ante 1 after 2 moves\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_and_type_them(run, encoding):
    typed = {"played": ["k♠", "Kh  Glass"], "jokers": ["joker Foil"], "seed": " a"}
    text = "\r\n" + json.dumps(typed, indent=2, ensure_ascii=False).replace("\n", "\r\n") + "\r\n\r\n"
    assert run("score", (text * 2).encode(encoding), "--json") == run("score", [HAND, HAND], "--json")


@pytest.mark.parametrize(
    ("verb", "content", "words"),
    [
        ("score", HAND | {"jokers": ["bluprint"]}, "Did you mean 'blueprint'"),
        ("score", HAND | {"played": ["SK"]}, "Did you mean 'KS'"),
        ("score", HAND | {"played": ["KS glas"]}, "Did you mean 'glass'"),
        ("score", HAND | {"played": ["KS glass steel"]}, "more than one enhancement"),
        ("score", HAND | {"played": ["KS"] * 6}, "at most 5"),
        ("score", HAND | {"jokres": []}, "Did you mean 'jokers'"),
        ("score", b"", "is empty"),
        ("score", b"[" * 10**5, "nested too deeply"),
        ("replay", b'{"seed": "A"}\n{"seed": }', "line 2"),
        ("replay", TRACE | {"seed": "abc-123"}, "Did you mean 'ABC123'"),
        ("replay", TRACE | {"deck": "plasm"}, "Did you mean 'plasma'"),
        ("replay", TRACE | {"stake": 9}, "from 1 to 8"),
        ("replay", TRACE | {"steps": STEPS[1:]}, "step 0: play_hand is not possible"),
        ("replay", TRACE | {"steps": [{"action": {"type": "sell_joker", "index": 0}}]}, "that list has 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(run, verb, content, words):
    status, printed, log = run(verb, content)
    assert (status, printed, words in log) == (2, "", True), log


WORDS = st.sampled_from(["KS", "joker", "egg v=1e9", "todo_list v=x", "red", "select_blind", "buy_shop_card", "foil"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS, st.lists, max_leaves=3
)


@settings(max_examples=50)
@given(st.sampled_from(["played", "held", "jokers", "idol", "level", "blind", "cards", "type", "use"]), ANYTHING)
def test_any_json_is_played_or_refused(field, value):
    for read in (
        lambda: score_case(Session(), HAND | {field: value}),
        lambda: make_start("A", 0, 1, {field: value}),
        lambda: read_move({"type": "buy_shop_card", "index": 0, field: value}),
        lambda: (parser.read_seed(value), parser.read_stake(value)),
    ):
        try:
            assert read() is not None
        except InputError as error:
            assert len(str(error)) < 600  # noqa: PT017


def test_playing_in_the_terminal(monkeypatch, capsys):
    typed = "selct\nsel\nhelp\ninfo\ndeck\nplay 9\nplay ZZ\ndiscard 1, 2\n" + "p 1\n" * 4
    monkeypatch.setattr("sys.stdin", io.StringIO(typed + "p 1\n"))
    assert main(["play", "balatro", "--seed", "te5t0", "--game.deck", "Blue Deck", "--json"]) == 0
    printed, log = capsys.readouterr()
    assert json.loads(printed) == {"ante": 1, "blinds": 0, "money": 4, "won": 0}
    for words in ("Seed TE5TO, Blue Deck", "Did you mean 'select'", "only 8 cards", "no card 'zz'", "The run ends"):
        assert words in log


def test_the_terminal_shows_every_phase(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("select\nplay 1\ncash\nopen 1\ntake 1\nnext\nquit\n"))
    custom = {"level": 50, "jokers": ["idol"], "consumables": ["fool"]}
    monkeypatch.setattr("playmill.games.balatro.text.console.make_start", lambda *start: make_start(*start, custom))
    assert main(["play", "balatro", "--seed", "TEST"]) == 0
    log = capsys.readouterr().err
    for words in ("It pays $6", "A reroll costs $5", "Buffoon Pack: take 1", "Jokers, 2 of 5", "The Fool"):
        assert words in log
