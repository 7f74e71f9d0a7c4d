"""The random numbers, scored hands, traced runs and catalog of the outside reference data."""

import gzip
import json
from collections import Counter

import pytest

from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import KEYS, THINGS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import streams
from playmill.games.balatro.text.sitting import Sitting
from playmill.games.balatro.text.starts import make_start
from support import command


def lines_of(file):
    return list(map(json.loads, gzip.decompress(file.read_bytes()).splitlines()))


def results_of(verb, cases):
    done = command("balatro", verb, "-", "--json", input="\n".join(map(json.dumps, cases)))
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def replayed(traces):
    """They are given nothing but their starts and actions."""
    starts = [{name: trace[name] for name in ("seed", "deck", "stake", "start") if name in trace} for trace in traces]
    steps = [{"steps": [{"action": step["action"]} for step in trace["steps"]]} for trace in traces]
    return zip(traces, results_of("replay", map(dict.__or__, starts, steps)), strict=True)


def test_random_numbers(oracles):
    vectors, sitting = lines_of(oracles / "balatro/rng_vectors.jsonl.gz"), Sitting()
    run, book = sitting.run, sitting.book
    book.stream_antes = [False]

    def restart(vector):
        sitting.clear()
        run.streams.seed[:], run.streams.seed_length = make_start(vector["seed"], 0, 1)[0]["seed"], len(vector["seed"])
        streams.restart_streams(run)

    assert len(vectors) == 200
    for vector in vectors:
        book.stream_names = {(0, at): letter for at, letter in enumerate([len(vector["key"]), *vector["key"].encode()])}
        restart(vector)
        assert run.streams.seed_hash == vector["seed_hash"]
        assert run.streams.states[streams._find(run, book, 0)] == vector["key_hash"]
        assert [streams.ticket(run, book, 0) for _ in range(12)] == vector["tickets"]
        restart(vector)
        assert [streams.uniform(run, book, 0) for _ in range(12)] == vector["uniforms"]
        restart(vector)
        assert [1 + streams.pick(run, book, 0, 52) for _ in range(12)] == vector["pick_of_52"]
        restart(vector)
        streams.shuffle(run, book, 0, 10)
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
    """A recording may have a bare key or face."""
    if isinstance(recorded, list):
        return list(map(as_recorded, ours, recorded)) + ours[len(recorded) :]
    return ours.split()[0] if isinstance(recorded, str) and " " not in recorded else ours


def test_the_recordings_of_the_real_game(oracles):
    compared = 0
    for trace, ours in replayed(lines_of(oracles / "balatro/traces/real_game.jsonl.gz")):
        for step, our_step in zip(trace["steps"], ours["steps"], strict=True):
            state, compared = step["state"], compared + 1
            assert {name: as_recorded(our_step["state"][name], state[name]) for name in state} == state
    assert compared == 61


@pytest.fixture
def listed(oracles):
    return json.loads((oracles / "balatro/catalog.json").read_text(encoding="utf-8"))


def test_the_jokers_are_the_catalogs(listed):
    assert [(j.key, j.name, j.cost, j.rarity + 1, j.may_be_eternal, j.may_perish) for j in JOKERS] == [
        tuple(map(joker.get, ("key", "name", "cost", "rarity", "eternal_ok", "perishable_ok")))
        for joker in sorted(listed["jokers"], key=lambda joker: (joker["rarity"], joker["rarity_index"]))
    ]
    for joker in listed["jokers"]:
        ours = JOKERS[THINGS[KEYS[joker["key"]]].fields["number"]]
        assert (ours.gate != t.UNGATED) == ("pool_gate" in joker), ours.name
        if not joker["copyable"]:
            copied = Sitting().book.effects[JOKERS.index(ours)]["copied"]
            assert not copied.any() or all(effect.event >= t.CARD_ADDED for effect in ours.effects), ours.name


def test_all_else_is_the_catalogs(listed):
    kinds = {"tarots": t.TAROT, "planets": t.PLANET, "spectrals": t.SPECTRAL, "vouchers": t.VOUCHER, "tags": t.TAG}
    for name, kind in kinds.items():
        assert [(thing.word, thing.fields.get("cost")) for thing in THINGS if thing.kind == kind] == [
            (each["key"], each.get("cost")) for each in listed[name]
        ]
    assert {f"bl_{b.key}": (b.name, b.goal, b.reward) for b in catalog.BLINDS} == {
        each["key"]: (each["name"], each["goal_factor"], each["reward"]) for each in listed["blinds"]
    }
    weights = Counter()
    for pack in listed["boosters"]:
        weights[pack["key"].rpartition("_")[0], pack["cost"], pack["size"], pack["picks"]] += pack["weight"]
    assert {(f"p_{p.key}", p.cost, p.size, p.picks): p.weight for p in catalog.PACKS} == pytest.approx(weights)
    assert list(catalog.HAND_TYPES) == [tuple(map(each.get, catalog.HandType._fields)) for each in listed["hands"]]
    assert [f"b_{name}" for name in catalog.DECKS] == [deck["key"] for deck in listed["decks"]]
