"""Saves that the real game wrote: what is read from them, and what they prove about the simulator."""

import json
import re

import pytest

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.commands import AdviseCommand, ReadCommand, ReplayTracesCommand
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.rules import antes, items, rounds, streams
from playmill.games.balatro.rules.score import base_score
from playmill.games.balatro.saves import files
from playmill.games.balatro.saves.cards import HAND_TYPES, cards_in
from playmill.games.balatro.saves.streams import parse_stream, set_seed
from playmill.games.balatro.text.notation import describe, first
from playmill.games.balatro.text.session import Move, Session
from playmill.games.balatro.text.starts import make_start

pytestmark = pytest.mark.slow

MAX_DRAWS = 5000  # from one stream


@pytest.fixture(scope="module")
def folder(oracles):
    return oracles / "balatro/saves"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


class RealSave:
    """An unmodded save, as its tables and as the run that is read from them."""

    def __init__(self, path):
        self.name = path.stem
        self.save = files.save_in(path.read_bytes())
        self.game = self.save["GAME"]
        self.session = files.read_save(path).session
        self.run = self.session.run
        self.tables = self.session.tables
        self.seed = self.game["pseudorandom"].text("seed")
        self.ante = self.game["round_resets"].integer("blind_ante")  # whose boss and tags the save holds

    def rewound(self, name):
        """Take a stream back by one draw. Returns it, or None if its stored state never comes from its hash."""
        stream = parse_stream(name)
        run = self.run
        set_seed(run, self.seed)
        run.ante = run.ante if stream.ante is None else stream.ante
        place = streams.find_stream(run, self.tables, stream.number)
        for _ in range(MAX_DRAWS):
            before = run.streams.states[place]
            streams.ticket(run, self.tables, stream.number)
            if run.streams.states[place] == self.game["pseudorandom"].number(name):
                run.streams.states[place] = before
                return stream.number
        return None

    def last_picks(self, name, kind):
        """Return the keys that a pool's stream and its resample streams picked last."""
        names = [each for each in self.game["pseudorandom"].fields if re.fullmatch(rf"{name}(_resample\d+)?", each)]
        size = self.tables.pool_sizes[kind]
        return [
            self.tables.pools[kind, streams.pick(self.run, self.tables, self.rewound(each), size)] for each in names
        ]


@pytest.fixture
def plain(folder):
    saves = list(map(RealSave, sorted(folder.glob("plain_[0-9]*.jkr"))))
    assert len(saves) == 21
    return saves


def test_every_file_gives_its_expected_values(folder, expected):
    for name, values in expected.items():
        if "refuse" in values:
            with pytest.raises(InputError, match=values["refuse"].split(": ")[-1].removeprefix("unknown key ")):
                ReadCommand().run(str(folder / name))
        else:
            assert ReadCommand().run(str(folder / name))[0].items() >= values.items(), name


def test_every_readable_file_gets_advice_that_can_be_followed(folder, expected):
    for name in [name for name, values in expected.items() if "refuse" not in values]:
        pick, *_ = AdviseCommand(steps=1).run(str(folder / name))[0]["ranked"]
        session = files.read_save(folder / name).session
        before = describe(session.run, session.tables)
        assert ReadCommand(moves=pick["moves"]).run(str(folder / name))[0]["state"] != before, name


def test_each_stream_lies_on_the_sequence_from_its_hash(plain):
    found = [save.rewound(name) for save in plain for name in save.game["pseudorandom"].fields if parse_stream(name)]
    assert len(found) > 4300
    assert None not in found


def test_the_boss_is_the_last_pick_of_its_stream(plain):
    for save in plain:
        boss = KEYS[save.game["round_resets"]["blind_choices"].text("Boss")]
        for name, count in save.game["bosses_used"].fields.items():
            save.run.marks[KEYS[name]] = count - (KEYS[name] == boss)
        save.rewound("boss")
        save.run.ante = save.ante
        antes.draw_boss(save.run, save.tables)
        assert save.run.boss == boss, save.name


def test_the_bosses_used_follow_from_the_seed(plain):
    agreeing = 0
    for save in plain:
        used = save.game["bosses_used"].fields
        if sum(used.values()) != save.ante or "v_hieroglyph" in save.game["used_vouchers"]:
            continue
        session = Session()
        set_seed(session.run, save.seed)
        for session.run.ante in range(1, save.ante + 1):
            antes.draw_boss(session.run, session.tables)
        assert {name: session.run.marks[KEYS[name]] for name in used} == used, save.name
        agreeing += 1
    assert agreeing == 18


def test_the_voucher_and_the_big_blinds_tag_are_last_picks(plain):
    vouchers = 0
    for save in plain:
        ante = save.run.ante
        tag = KEYS[save.game["round_resets"]["blind_tags"].text("Big")]
        assert tag in save.last_picks(f"Tag{save.ante}", c.TAG), save.name
        if save.run.voucher:
            assert save.run.voucher in save.last_picks(f"Voucher{ante}", c.VOUCHER), save.name
            vouchers += 1
    assert vouchers == 17


def test_the_draw_pile_is_a_shuffle_of_the_cards_in_serial_order(plain):
    others = []
    for save in [save for save in plain if save.run.phase != c.CASH_OUT]:
        run = save.run
        pile = first(run.pile, run.pile_size)
        names = {"shuffle", f"nr{run.ante}", f"cashout{run.ante}"} & set(save.game["pseudorandom"].fields)
        shuffles = []
        for name in names:
            streams.shuffle(run, save.tables, save.rewound(name), run.deck_size)
            shuffles.append(first(run.order, len(pile)))
        if pile not in shuffles:
            others.append(save.name)
    assert others == ["plain_09", "plain_10"]  # shops in which packs have dealt hands


def test_the_targets_are_the_last_picks_of_their_streams(plain):
    others = []
    for save in plain:
        run = save.run
        stored = (run.idol_rank, run.idol_suit, run.mail_rank, run.castle_suit)
        ante = run.ante
        states = {}
        for name in ("idol", "mail", "cas"):
            stream = save.rewound(f"{name}{ante}")
            states[stream] = run.streams.states[streams.find_stream(run, save.tables, stream)]
        for stream, state in states.items():
            run.streams.states[streams.find_stream(run, save.tables, stream)] = state
        rounds.draw_targets(run, save.tables)
        if (run.idol_rank, run.idol_suit, run.mail_rank, run.castle_suit) != stored:
            others.append(save.name)
    assert others == ["plain_10"]  # its deck has changed since


def test_the_marks_are_what_is_owned_or_on_offer(plain):
    for save in [save for save in plain if "ACTION" not in save.save]:
        pooled = {key for key, definition in enumerate(DEFINITIONS) if definition.kind <= c.SPECTRAL}
        stored = {KEYS.get(name) for name in save.game["used_jokers"].fields} & pooled
        assert {key for key in pooled if save.run.marks[key]} == stored, save.name


def test_prices_sell_values_and_levels(plain):
    priced = 0
    for save in [save for save in plain if save.save.text("VERSION") >= "1.0.1" and "ACTION" not in save.save]:
        run = save.run
        for area, array in {
            "shop_jokers": run.offers,
            "shop_vouchers": run.vouchers,
            "shop_booster": run.packs,
        }.items():
            for place, card in enumerate(cards_in(save.save, area)):
                assert items.price(run, save.tables, array[place]) == card.number("cost"), save.name
                priced += 1
        for area, array in {"jokers": run.jokers, "consumeables": run.consumables}.items():
            for place, card in enumerate(cards_in(save.save, area)):
                assert array[place].extra_value == card["ability"].number("extra_value"), save.name
                priced += 1
        for name, hand in HAND_TYPES.items():
            stored = save.game["hands"][name]
            assert base_score(save.tables, hand, run.levels[hand]) == (stored.number("chips"), stored.number("mult"))
    assert priced > 100


def from_seed(position):
    session = Session()
    session.begin(make_start(position.seed, position.session.run.deck_number, position.session.run.stake))
    return session


@pytest.mark.parametrize(
    "name", ["plain_01.jkr", "plain_02.jkr", "plain_05.jkr", "plain_07.jkr", "state_01.json", "state_02.json"]
)
def test_the_seed_gives_the_first_boss_and_tags(folder, name):
    position = files.read_save(folder / name)
    real, simulated = position.session.run, from_seed(position).run
    assert (real.boss, *real.skip_tags) == (simulated.boss, *simulated.skip_tags)


def test_the_seed_gives_the_first_deal(folder):
    position = files.read_save(folder / "state_02.json")
    simulated = from_seed(position)
    simulated.make(Move(c.SELECT_BLIND))
    real = position.session
    assert describe(simulated.run, simulated.tables)["hand"] == describe(real.run, real.tables)["hand"]


def test_the_seed_gives_the_first_shop_and_its_pack(folder):
    position = files.read_save(folder / "plain_05.jkr")
    real = position.session
    simulated = from_seed(position)
    simulated.make(Move(c.SELECT_BLIND))
    simulated.run.score = 300
    for move in (Move(c.PLAY_HAND, places=(0,)), Move(c.TAKE_PAYOUT)):
        simulated.make(move)
    simulated.run.money = 50
    simulated.make(Move(c.OPEN_PACK, [pack.key for pack in first(simulated.run.packs, 2)].index(real.run.pack)))
    for fields in (["pack_items", "targets"], ["shop", "shop_vouchers", "shop_packs"]):
        states = [describe(session.run, session.tables) for session in (real, simulated)]
        assert [states[0][field] for field in fields] == [states[1][field] for field in fields]
        for session in (real, simulated):
            session.make(Move(c.SKIP_PACK if session.run.phase == c.PACK else c.NEXT_ROUND))


def test_a_seed_with_a_zero_is_hashed_as_it_stands(folder, tmp_path):
    real = files.read_save(folder / "state_03.json").session.run
    tags = []
    for keeps_zeros in (True, False):
        file = tmp_path / "run.json"
        file.write_text(json.dumps({"seed": "2420", "keeps_zeros": keeps_zeros}))
        tags.append(ReplayTracesCommand().run(str(file))[0][0]["initial"]["skip_tags"])
    assert tags == [[DEFINITIONS[key].game_key for key in real.skip_tags], ["tag_foil", "tag_foil"]]


def test_orbital_picks_mostly_follow_the_assumed_order_and_are_read_where_they_do_not(plain):
    others = []
    for save in [save for save in plain if 1 in save.game.optional("orbital_choices")]:
        stored = [HAND_TYPES[save.game["orbital_choices"][1].text(name)] for name in ("Small", "Big", "Boss")]
        simulated = Session()
        simulated.begin(make_start(save.seed, 0, 1))
        if list(simulated.run.orbitals[1]) != stored:
            others.append(save.name)
            assert list(save.run.orbitals[1]) == stored
    assert others == ["plain_07"]
