"""Every joker, against figures worked out by hand."""

import pytest

from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.text.breakdown import score_case
from playmill.games.balatro.text.session import Session
from support.balatro import Scenario

# Each hand's cards, and its chips and mult without jokers.
HANDS = {
    "pair": ("KS,KH", 30, 2),
    "lows": ("2C,2D", 14, 2),
    "aces": ("AS,AH", 32, 2),
    "two pair": ("TS,TH,4C,4D", 48, 2),
    "three": ("8S,8H,8C", 54, 3),
    "four": ("3S,3H,3C,3D", 72, 7),
    "straight": ("AS,2H,3C,4D,5S", 55, 4),
    "flush": ("2H,4H,6H,8H,TH", 65, 4),
    "straight flush": ("2H,3H,4H,5H,6H", 120, 8),
    "gold": ("KS gold,KH", 30, 2),
    "lucky": ("KS lucky,KH", 30, 2),
    "stone": ("KS,KH,2C stone", 80, 2),
}
SURE = ",oops" * 4  # makes 1 in 16 certain

# Jokers, the hand, what they add (chips, mult, times, money) and the rest of the case.
SCORE_CASES = [
    ("joker", "pair", {"mult": 4}),
    ("greedy_joker,gluttenous_joker", "lows", {"mult": 6}),
    ("lusty_joker,wrathful_joker", "pair", {"mult": 6}),
    ("jolly,sly,zany,wily", "pair", {"chips": 50, "mult": 8}),
    ("zany,wily,trio,family", "three", {"chips": 100, "mult": 12, "times": 3}),
    ("mad,clever,duo", "two pair", {"chips": 80, "mult": 10, "times": 2}),
    ("crazy,devious,order,tribe", "straight", {"chips": 100, "mult": 12, "times": 3}),
    ("droll,crafty,tribe,order", "flush", {"chips": 80, "mult": 10, "times": 2}),
    ("family,half,flower_pot,seeing_double", "four", {"times": 24}),
    ("half,flower_pot,seeing_double", "three", {"mult": 20, "times": 2}),
    ("banner,mystic_summit", "pair", {"chips": 90}),
    ("banner,mystic_summit", "pair", {"mult": 15, "discards_left": 0}),
    ("raised_fist,shoot_the_moon,baron", "pair", {"mult": 27, "times": 1.5, "held": ["QS", "7H", "KD"]}),
    ("mime,shoot_the_moon", "pair", {"mult": 26, "held": ["QS"]}),
    ("scary_face,smiley,abstract", "pair", {"chips": 60, "mult": 19}),
    ("pareidolia,smiley", "lows", {"mult": 10}),
    ("even_steven,odd_todd,scholar,fibonacci", "straight", {"chips": 113, "mult": 44}),
    ("walkie_talkie,trousers v=2,square v=8", "two pair", {"chips": 52, "mult": 20}),
    ("supernova,card_sharp", "pair", {"mult": 5, "times": 3, "times_played": 4, "times_played_this_round": 1}),
    ("ride_the_bus v=3,green_joker v=3,wee v=8", "lows", {"chips": 24, "mult": 8}),
    ("ride_the_bus v=3,runner v=15,ice_cream,popcorn", "pair", {"chips": 115, "mult": 20}),
    ("runner v=15", "straight", {"chips": 30}),
    ("blue_joker,erosion", "pair", {"chips": 80, "mult": 40, "draw_pile": 40}),
    ("gros_michel,cavendish", "pair", {"mult": 15, "times": 3}),
    ("fortune_teller,bull,bootstraps", "pair", {"chips": 22, "mult": 7, "tarots_used": 3, "money": 11}),
    ("swashbuckler,egg sell=8,stuntman", "pair", {"chips": 250, "mult": 11}),
    ("photograph,triboulet", "pair", {"times": 8}),
    ("hanging_chad,sock_and_buskin,selzer,hack", "pair", {"chips": 60}),
    ("hack,dusk,acrobat", "lows", {"chips": 8, "times": 3, "hands_left": 0}),
    ("dusk,acrobat,loyalty_card v=4", "pair", {}),
    ("loyalty_card v=5,stencil", "pair", {"times": 16}),
    ("steel_joker,stone,blackboard", "stone", {"chips": 25, "times": 5.4, "held": ["2S steel"]}),
    ("blackboard,drivers_license", "pair", {"held": ["2H"]}),
    ("drivers_license", "pair", {"times": 3, "held": ["2H bonus"] * 16}),
    ("vampire v=1.9", "gold", {"times": 2}),
    ("ticket,business,reserved_parking" + SURE, "gold", {"pays": 9, "held": ["JS"]}),
    ("midas_mask,ticket", "pair", {"pays": 8}),
    ("lucky_cat" + SURE, "lucky", {"mult": 20, "times": 1.25, "pays": 20}),
    ("rough_gem,onyx_agate", "lows", {"mult": 7, "pays": 1}),
    ("arrowhead,bloodstone,oops", "aces", {"chips": 50, "times": 1.5}),
    ("smeared,greedy_joker", "pair", {"mult": 3}),
    ("idol,ancient", "aces", {"times": 3, "idol": "AS", "ancient_suit": "H"}),
    ("todo_list v=Pair,todo_list v=Flush", "pair", {"pays": 4}),
    ("space" + SURE, "pair", {"chips": 15, "mult": 1}),
    ("hiker,selzer", "pair", {"chips": 30}),
    ("baseball,mime,hack", "pair", {"times": 2.25}),
    ("blueprint,blueprint,joker,brainstorm", "pair", {"mult": 16}),
    ("brainstorm,joker,blueprint", "pair", {"mult": 4}),
    ("obelisk v=2", "pair", {"most_played": "Pair"}),
    ("matador", "pair", {"chips": -5, "mult": -1, "pays": 8, "blind": "The Flint"}),
    ("joker foil,joker holo,joker polychrome,joker debuff", "pair", {"chips": 50, "mult": 22, "times": 1.5}),
]


def scored(jokers, played, **case):
    session = Session()
    hand, score, _ = score_case(session, {"played": played.split(","), "jokers": jokers.split(","), **case})
    return hand, score, session.run


@pytest.mark.parametrize(("jokers", "hand", "case"), SCORE_CASES, ids=[row[0] for row in SCORE_CASES])
def test_scoring(jokers, hand, case):
    (played, chips, mult) = HANDS[hand]
    case = dict(case)
    expected = (chips + case.pop("chips", 0)) * (mult + case.pop("mult", 0)) * case.pop("times", 1)
    money = case.get("money", 4) + case.pop("pays", 0)
    _, score, run = scored(jokers, played, **case)
    assert (score, run.money) == (int(expected), money)


HAND_TYPE_CASES = [
    ("four_fingers", "2H,4H,6H,8H,KS", "Flush", 55 * 4),
    ("four_fingers", "2H,3H,4H,5S,KH", "Straight Flush", 124 * 8),
    ("shortcut", "2H,4S,6H,7C,9H", "Straight", 58 * 4),
    ("smeared", "2H,4D,6H,8D,TH", "Flush", 65 * 4),
    ("splash", "KS,2H", "High Card", 17),
    ("egg", "QS,KH,AC,2D,3S", "High Card", 16),
    ("egg", "2H,2H,2H,3H,3S wild", "Flush House", 152 * 14),
    ("egg", "2H,2H,2H,2H,2H", "Flush Five", 170 * 16),
    ("egg", "2H,2H,2H,2H,2S", "Five of a Kind", 130 * 12),
    ("egg", "2H,2C,2D,3H,3S", "Full House", 52 * 4),
    ("egg", "KS bonus foil red_seal +5,KH mult holo", "Pair", 210 * 16),
    ("egg", "KS glass polychrome,KH debuff", "Pair", 20 * 6),
]


@pytest.mark.parametrize(("joker", "played", "hand", "score"), HAND_TYPE_CASES)
def test_hand_types_and_cards(joker, played, hand, score):
    assert scored(joker, played)[:2] == (hand, score)


CREATION_CASES = [
    ("8_ball" + SURE, "three", 2, c.TAROT),
    ("superposition", "straight", 1, c.TAROT),
    ("vagabond", "pair", 1, c.TAROT),
    ("seance", "straight flush", 1, c.SPECTRAL),
]


@pytest.mark.parametrize(("jokers", "hand", "count", "kind"), CREATION_CASES)
def test_hands_that_make_consumables(jokers, hand, count, kind):
    run = scored(jokers, HANDS[hand][0])[2]
    entries = Session().tables.entries
    assert [entries[run.consumables[place].key].kind for place in range(run.consumable_count)] == [kind] * count
    assert scored(jokers, "9S", money=5)[2].consumable_count == 0


def test_misprint():
    assert {scored("misprint", "5S", seed=seed)[1] / 10 for seed in range(1, 150)} == set(range(1, 25))


WIN = "play 1"
SHOP = "play 1; cash"  # at level 50, any hand wins

# Jokers, the first cards of the hand, commands after the blind is chosen, and what is then so. A number under
# `consumables` or `jokers` is their count. The run starts with $4, and a plain win pays $6.
RUN_CASES = [
    ("juggler,troubadour,turtle_bean,stuntman,merry_andy,drunkard", "", "",
     {"hand_size": 13, "hands": 3, "discards": 8}),
    ("burglar", "", "", {"hands": 7, "discards": 0}),
    ("marble,certificate,hologram", "", "", {"deck_size": 54, "v": 1.5}),
    ("riff_raff,cartomancer", "", "", {"jokers": 4, "consumables": 1}),
    ("ceremonial,stuntman", "", "", {"jokers": 1, "v": 6, "hand_size": 8}),
    ("egg,madness", "", "", {"jokers": 1, "v": 1.5}),
    ("golden,delayed_grat,cloud_9,rocket", "", WIN, {"payout": 6 + 4 + 8 + 4 + 1}),
    ("faceless,to_the_moon", "KS,KH,QS", "discard 1 2 3; play 1", {"money": 9, "payout": 8}),
    ("satellite,constellation", "", "use 1; use 1; play 1", {"payout": 7, "v": 1.2, "starts_with": ["pluto"] * 2}),
    ("egg,gift", "", WIN, {"jokers": ["j_egg sell=6", "j_gift sell=4"]}),
    ("popcorn,turtle_bean,ice_cream,selzer", "", WIN, {"counters": [16, 4, 95, 9]}),
    ("gros_michel,cavendish" + ",oops" * 10, "", WIN, {"jokers": 10}),
    ("ramen,yorick,hit_the_road,green_joker", "JS,JH", "discard 1 2", {"counters": [1.98, 1, 2, 0]}),
    ("trading,caino,glass", "KS glass", "discard 1", {"deck_size": 51, "money": 7, "counters": [2, 1.75]}),
    ("burnt", "KS,KH", "discard 1 2; discard 1", {"levels": [50] * 10 + [51, 50]}),
    ("sixth_sense", "6S", WIN, {"deck_size": 51, "consumables": 1}),
    ("dna", "", WIN, {"deck_size": 53}),
    ("chaos,flash", "", f"{SHOP}; reroll", {"money": 10, "reroll_cost": 5, "v": 2}),
    ("credit_card", "", f"{SHOP}; reroll; reroll; reroll; reroll", {"money": -16}),
    ("hallucination,oops,red_card", "", f"{SHOP}; open 1; skip", {"consumables": 1, "v": 3}),
    ("perkeo", "", f"{SHOP}; next", {"consumables": ["c_sun sell=1", "c_sun negative sell=4"], "starts_with": ["sun"]}),
    ("diet_cola,campfire", "", "sell 1", {"tags": ["tag_double"], "v": 1.25}),
    ("invisible,egg", "", f"{SHOP}; next; select; {WIN}; sell 1", {"jokers": ["j_egg sell=8"] * 2}),
]  # fmt: skip


@pytest.mark.parametrize(("jokers", "cards", "commands", "expected"), RUN_CASES, ids=[row[0] for row in RUN_CASES])
def test_in_a_run(jokers, cards, commands, expected):
    expected = dict(expected)
    scenario = Scenario(jokers=jokers.split(","), level=50, consumables=expected.pop("starts_with", [])).do("select")
    if cards:
        scenario.hold(cards)
    scenario.do(commands)
    counters = [float(word[2:]) for joker in scenario["jokers"] for word in joker.split() if word.startswith("v=")]
    found = {"counters": counters, "v": counters and counters[-1]}
    for name, value in expected.items():
        ours = found[name] if name in found else scenario[name]
        assert (len(ours) if isinstance(ours, list) and isinstance(value, int) else ours) == value, name


def test_mail_and_castle_follow_their_targets():
    scenario = Scenario(jokers=["mail", "castle"]).do("select")
    _, rank, _, suit = scenario["targets"].split()
    scenario.hold(rank + suit).do("discard 1")
    assert (scenario["money"], scenario["jokers"][1]) == (9, "j_castle v=3 sell=3")


def test_throwback_counts_skips():
    scenario = Scenario(jokers=["throwback"])
    scenario.run.skips = 2
    assert scenario.do("select").hold("5S").do("play 1")["score"] == 15


@pytest.mark.parametrize(("cards", "phase"), [("KS,KH", "cash_out"), ("2S,3H", "game_over")])
def test_mr_bones_saves_a_quarter(cards, phase):
    scenario = Scenario(jokers=["mr_bones"]).do("select")
    for _ in range(4):
        scenario.hold(cards).do("play 1 2")
    assert (scenario["phase"], len(scenario["jokers"])) == (phase, phase == "game_over")


@pytest.mark.parametrize(("joker", "commands"), [("chicot", ""), ("luchador", "sell 1")])
def test_switching_a_boss_off(joker, commands):
    scenario = Scenario(jokers=[joker])
    scenario.run.stage = c.BOSS
    scenario.run.boss = KEYS["bl_wall"]
    assert scenario.do("select").do(commands)["goal"] == 600


def test_astronomer_and_showman():
    def offers(jokers):
        scenario = Scenario(jokers=jokers, money=10**6, level=50, vouchers=["planet_tycoon"]).do(f"select; {SHOP}")
        return [scenario.do("reroll")["shop"] for _ in range(40)]

    assert not any(first[0] == second[0] or first[1] == 0 for first, second in offers([]))
    shops = offers(["astronomer", "ring_master"])
    assert [["c_", 0]] * 2 in [[[word[:2], price] for word, price in shop] for shop in shops if shop[0] == shop[1]]


def test_no_joker_is_left_out():
    named = {
        text.split()[0]
        for row in (*SCORE_CASES, *HAND_TYPE_CASES, *CREATION_CASES, *RUN_CASES)
        for text in row[0].split(",")
    }
    named |= {"misprint", "mail", "castle", "throwback", "mr_bones", "chicot", "luchador", "astronomer", "ring_master"}
    assert {f"j_{name}" for name in named} == {joker.key for joker in JOKERS}
    assert len(JOKERS) == 150
