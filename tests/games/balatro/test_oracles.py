"""The random numbers, scored hands, traced runs and catalog of the outside reference data."""

import gzip
import json
from collections import Counter

import pytest

from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import streams
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start
from support import command

pytestmark = pytest.mark.slow


def lines_of(file):
    return list(map(json.loads, gzip.decompress(file.read_bytes()).splitlines()))


def results_of(verb, cases):
    done = command("balatro", verb, "-", "--json", input="\n".join(map(json.dumps, cases)))
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def replayed(traces):
    """Replay traces from nothing but their starts and actions, and return pairs of each trace and its replay."""
    starts = [{name: trace[name] for name in ("seed", "deck", "stake", "start") if name in trace} for trace in traces]
    steps = [{"steps": [{"action": step["action"]} for step in trace["steps"]]} for trace in traces]
    return zip(traces, results_of("replay", map(dict.__or__, starts, steps)), strict=True)


def test_random_numbers(oracles):
    vectors = lines_of(oracles / "balatro/rng_vectors.jsonl.gz")
    session = Session()
    run = session.run
    tables = session.tables
    tables.stream_antes = [False]

    def restart(vector):
        session.clear()
        run.streams.seed[:] = make_start(vector["seed"], 0, 1)[0]["seed"]
        run.streams.seed_length = len(vector["seed"])
        streams.restart_streams(run)

    assert len(vectors) == 200
    for vector in vectors:
        tables.stream_names = {
            (0, at): letter for at, letter in enumerate([len(vector["key"]), *vector["key"].encode()])
        }
        restart(vector)
        assert run.streams.seed_hash == vector["seed_hash"]
        assert run.streams.states[streams.find_stream(run, tables, 0)] == vector["key_hash"]
        assert [streams.ticket(run, tables, 0) for _ in range(12)] == vector["tickets"]
        restart(vector)
        assert [streams.uniform(run, tables, 0) for _ in range(12)] == vector["uniforms"]
        restart(vector)
        assert [1 + streams.pick(run, tables, 0, 52) for _ in range(12)] == vector["pick_of_52"]
        restart(vector)
        streams.shuffle(run, tables, 0, 10)
        assert [1 + run.order[place] for place in range(10)] == vector["shuffle_10"]


def test_scored_hands(oracles):
    cases = lines_of(oracles / "balatro/score_cases.jsonl.gz")
    expected = [{"hand": case.pop("hand"), "score": case.pop("score")} for case in cases]
    assert (len(cases), results_of("score", cases)) == (3000, expected)


def test_the_reference_runs(oracles):
    traces = [each for name in ("plain", "boosted") for each in lines_of(oracles / f"balatro/traces/{name}.jsonl.gz")]
    assert len(traces) == 300
    for trace, ours in replayed(traces):
        assert ours["initial"] == trace["initial"], trace["seed"]
        for number, (step, our_step) in enumerate(zip(trace["steps"], ours["steps"], strict=True)):
            step.get("play", {}).pop("confirmed_by", None)
            assert our_step == step, (trace["seed"], number)
        assert "inexact" not in ours
        assert ours["end"] == trace["end"] or trace["end"] == "cut"


def as_recorded(ours, recorded):
    """Cut our value down to what the recording has, which may be a bare key or face."""
    if isinstance(recorded, list):
        return list(map(as_recorded, ours, recorded)) + ours[len(recorded) :]
    return ours.split()[0] if isinstance(recorded, str) and " " not in recorded else ours


def test_the_recordings_of_the_real_game(oracles):
    compared = 0
    for trace, ours in replayed(lines_of(oracles / "balatro/traces/real_game.jsonl.gz")):
        for step, our_step in zip(trace["steps"], ours["steps"], strict=True):
            state = step["state"]
            compared += 1
            assert {name: as_recorded(our_step["state"][name], state[name]) for name in state} == state
    assert compared == 61


@pytest.fixture
def reference(oracles):
    return json.loads((oracles / "balatro/catalog.json").read_text(encoding="utf-8"))


def test_the_jokers_are_the_catalogs(reference):
    assert [(j.key, j.name, j.cost, j.rarity + 1, j.may_be_eternal, j.may_perish) for j in JOKERS] == [
        tuple(map(joker.get, ("key", "name", "cost", "rarity", "eternal_ok", "perishable_ok")))
        for joker in sorted(reference["jokers"], key=lambda joker: (joker["rarity"], joker["rarity_index"]))
    ]
    for joker in reference["jokers"]:
        ours = JOKERS[DEFINITIONS[KEYS[joker["key"]]].fields["number"]]
        assert (ours.gate != c.UNGATED) == ("pool_gate" in joker), ours.name
        if not joker["copyable"]:
            copied = Session().tables.effects[JOKERS.index(ours)]["copied"]
            assert not copied.any() or all(effect.event >= c.CARD_ADDED for effect in ours.effects), ours.name


def test_all_else_is_the_catalogs(reference):
    kinds = {"tarots": c.TAROT, "planets": c.PLANET, "spectrals": c.SPECTRAL, "vouchers": c.VOUCHER, "tags": c.TAG}
    for name, kind in kinds.items():
        assert [
            (definition.game_key, definition.fields.get("cost"))
            for definition in DEFINITIONS
            if definition.kind == kind
        ] == [(each["key"], each.get("cost")) for each in reference[name]]
    assert {f"bl_{b.key}": (b.name, b.goal_factor, b.reward) for b in catalog.BLINDS} == {
        each["key"]: (each["name"], each["goal_factor"], each["reward"]) for each in reference["blinds"]
    }
    weights = Counter()
    for pack in reference["boosters"]:
        weights[pack["key"].rpartition("_")[0], pack["cost"], pack["size"], pack["picks"]] += pack["weight"]
    assert {(f"p_{p.key}", p.cost, p.size, p.picks): p.weight for p in catalog.PACKS} == pytest.approx(weights)
    assert list(catalog.HAND_TYPES) == [tuple(map(each.get, catalog.HandType._fields)) for each in reference["hands"]]
    assert [f"b_{name}" for name in catalog.DECKS] == [deck["key"] for deck in reference["decks"]]
