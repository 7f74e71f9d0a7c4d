"""Each field of a score case or of a run to replay takes effect, or is refused by name."""

import json

import pytest

from playmill import InputError
from playmill.games.balatro.commands import AdviseCommand, ReplayTracesCommand, ScoreCommand
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.text.breakdown import score_case
from playmill.games.balatro.text.session import Session

PAIR = {"played": ["9H", "9D"]}  # 28 chips and 2 mult


@pytest.fixture(scope="module")
def score():
    session = Session()
    return lambda **case: score_case(session, PAIR | case)[1]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"jokers": ["stone v=50"]}, 78 * 2),
        ({"jokers": ["stone v=50"], "held": ["2S stone"], "draw_pile": 0}, 78 * 2),
        ({"jokers": ["stone", "steel_joker"], "stone_cards": 1, "steel_cards": 10}, 53 * 6),
        ({"jokers": ["steel_joker v=3"], "held": ["2S steel"]}, 28 * 9),
        ({"jokers": ["blueprint", "throwback v=1.5"]}, 28 * 4.5),
        ({"jokers": ["throwback"], "blinds_skipped": 8}, 28 * 6),
        ({"jokers": ["fortune_teller v=7"], "tarots_used": 7}, 28 * 9),
        ({"jokers": ["erosion v=12", "blue_joker"]}, (28 + 2 * 47) * 14),
        ({"jokers": ["erosion v=12", "blue_joker v=20"]}, 48 * 14),
        ({"jokers": ["erosion v=0"], "draw_pile": 5}, 56),
        ({"jokers": ["erosion", "blue_joker"], "deck": "abandoned"}, (28 + 2 * 38) * 2),
        ({"jokers": ["drivers_license v=15"]}, 56),
        ({"jokers": ["drivers_license v=16", "stone v=25"]}, 53 * 6),
        ({"jokers": ["drivers_license", "stone v=400"]}, 428 * 6),
        ({"jokers": ["obelisk v=2.8"], "most_played": "Flush"}, 28 * 6),
        ({"jokers": ["supernova"], "times_played_this_round": 2}, 28 * 5),
        ({"jokers": ["dna", "hologram"], "played": ["9H steel"], "is_first_hand": True}, 26),  # 14 × 1.5 × 1.25
        # slots
        ({"jokers": ["stencil", "egg negative"]}, 28 * 10),
        ({"jokers": ["stencil"], "deck": "painted"}, 28 * 8),
        ({"jokers": ["stencil"], "vouchers": ["Antimatter"]}, 28 * 12),
        ({"jokers": ["stencil", "egg negative"], "joker_slots": 3, "blind": "hook", "held": ["2S"]}, 28 * 4),
        # vouchers and consumables
        ({"vouchers": ["observatory"], "consumables": ["mercury", "mercury negative", "venus"]}, 28 * 4.5),
        ({"consumables": ["mercury"]}, 56),
        ({"vouchers": ["liquidation"], "jokers": ["swashbuckler", "cavendish", "egg sell=4"]}, 28 * 21),
        # bosses
        ({"blind": "The Head"}, 19 * 2),
        ({"blind": "The Head", "jokers": ["smeared"]}, 20),
        ({"blind": "The Head", "jokers": ["chicot"]}, 56),
        ({"blind": "The Goad", "played": ["9H wild", "9D"], "held": ["2S steel"]}, 19 * 2),
        ({"blind": "The Plant", "jokers": ["pareidolia"]}, 20),
        ({"blind": "Verdant Leaf"}, 20),
        ({"blind": "The Pillar", "played": ["9H debuff", "9D"]}, 19 * 2),
        ({"blind": "Crimson Heart", "jokers": ["joker"]}, 56),
        ({"blind": "Crimson Heart", "jokers": ["joker", "jolly debuff"]}, 28 * 6),
        ({"blind": "The Hook", "held": ["2S steel", "3S steel"]}, 56),
        ({"blind": "The Hook", "held": ["2C"], "jokers": ["castle"], "castle_suit": "Clubs"}, 31 * 2),
        ({"blind": "The Hook", "held": ["2C"], "jokers": ["mail", "bull"], "mail_rank": 2}, 46 * 2),
        ({"blind": "The Water", "jokers": ["banner", "mystic_summit"]}, 28 * 17),
        ({"blind": "The Needle", "jokers": ["acrobat"]}, 28 * 6),
        ({"blind": "The Mouth", "only_hand": "Flush"}, 0),
        ({"blind": "The Ox", "jokers": ["bull"], "times_played": 3}, 56),
        ({"blind": "The Ox", "jokers": ["bull"], "times_played": 3, "most_played": "Flush"}, 36 * 2),
    ],
    ids=str,
)
def test_a_field_takes_effect(score, case, expected):
    assert score(**case) == expected


def test_no_joker_drops_its_counter(score):
    """Two values of `v` give two scores, or are refused by the joker's name."""
    for joker in JOKERS:
        if joker.key in ("j_rocket", "j_invisible", "j_turtle_bean", "j_selzer", "j_todo_list"):  # no part of a score
            continue
        values = {"j_stone": (25, 50), "j_loyalty_card": (4, 5)}.get(joker.key, (4, 20))
        try:
            scores = {score(jokers=[f"{joker.key} v={value}"], most_played="Flush") for value in values}
        except InputError as error:
            assert f"{joker.name} has no counter" in str(error)  # noqa: PT017
        else:
            assert len(scores) == 2, joker.name


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"jokers": ["bull v=8"]}, "Bull has no counter.*money"),
        ({"jokers": ["stone v=30"]}, "Stone Joker.*steps of 25"),
        ({"jokers": ["steel_joker v=0.2"]}, "Steel Joker.*starts at 1"),
        ({"jokers": ["stone v=1e9"]}, "stone_cards.*from 0 to"),
        ({"jokers": ["stone v=0"], "held": ["2S stone"]}, "Stone Joker's v, counts 0"),
        ({"jokers": ["fortune_teller v=2"], "tarots_used": 3}, "Fortune Teller.*tarots_used"),
        ({"jokers": ["throwback v=2", "throwback v=3"]}, "Throwback.*blinds_skipped"),
        ({"jokers": ["erosion v=8"], "draw_pile": 50}, "Erosion"),
        ({"jokers": ["hologram v=0"]}, "Hologram.*at least 1"),
        ({"jokers": ["loyalty_card v=11"]}, "Loyalty Card.*0 to 5"),
        ({"jokers": ["selzer left=3"]}, "Seltzer has no countdown"),
        ({"jokers": ["obelisk v=2"]}, "Obelisk.*most_played"),
        ({"jokers": ["joker", "jolly"], "blind": "Crimson Heart"}, "Crimson Heart.*debuff"),
        ({"held": ["2S forced"]}, "forced"),
        ({"held": ["2S debuff"], "blind": "The Hook"}, "The Hook"),
        ({"only_hand": "Pair"}, "only_hand.*The Mouth"),
        ({"is_first_hand": True, "times_played_this_round": 1}, "is_first_hand"),
        ({"hand": ["KS steel"]}, "played and held"),
        ({"vouchers": ["observatory foil"]}, "observatory foil"),
        ({"vouchers": ["blank", "blank"]}, "Blank twice"),
        ({"consumables": ["mercury polychrome"]}, "mercury polychrome"),
    ],
    ids=str,
)
def test_a_field_without_effect_is_refused(score, case, words):
    with pytest.raises(InputError, match=words):
        score(**case)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ({"start": {"cards": [[0, "debuff"]]}}, "debuff"),
        ({"start": {"cards": [[3, "glass"], [3, "steel"]]}}, "Card 3.*enhancement"),
        ({"start": {"vouchers": ["blank negative"]}}, "blank negative"),
        ({"start": {"consumables": ["fool foil"]}}, "fool foil"),
        ({"start": {"jokers": ["runner v=30"]}}, "Runner"),
        ({"initial": {"money": 50}}, "initial gives money"),
    ],
    ids=str,
)
def test_a_run_with_a_field_without_effect_is_refused(tmp_path, run, words):
    file = tmp_path / "run.json"
    file.write_text(json.dumps({"seed": "B"} | run))
    for command in (ReplayTracesCommand(), AdviseCommand()):
        with pytest.raises(InputError, match=words):
            command.run(str(file))


def test_what_a_file_would_override_is_refused(tmp_path):
    file = tmp_path / "given.json"
    file.write_text('{"played": ["2S"], "jokers": ["joker"], "jokers": []}')
    with pytest.raises(InputError, match=r"line 1.*jokers.*twice"):
        ScoreCommand().run(str(file))
    file.write_text('{"seed": "B"}')
    with pytest.raises(InputError, match="--deck"):
        AdviseCommand(deck="plasma").run(str(file))
