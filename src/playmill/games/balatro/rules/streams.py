"""The game's random numbers, to the bit.

The game has a stream for each purpose, with a name such as "rarity2sho": a joker's rarity, in ante 2, from the
shop. A stream's state is one double, which starts as a hash of its name and the run's seed. Each draw advances the
state, and seeds LuaJIT's generator afresh from it.

Rules pass a stream as one integer: `stream_id(name) + source_id(source) + attempts * ATTEMPT`, where the last two
are optional. The name is spelled out only when the stream is first used.
"""

import math
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro.constants import LUCK
from playmill.games.balatro.state import ANTES_KEPT, MAX_STREAMS, Run
from playmill.games.balatro.tables import RunTables

# The names are the game's. @ stands for the ante, and # for the source, which is what creates an item.
NAMES = (
    "boss", "Voucher@", "Voucher_fromtag", "Tag@", "orbital", "erratic", "shuffle", "nr@", "cashout@", "idol@", "mail@",
    "cas@", "anc@", "cdt@", "illusion", "shop_pack@", "rarity@#", "edi#@", "etperpoll@", "packetper@", "ssjr@",
    "packssjr@", "Joker1#@", "Joker2#@", "Joker3#@", "Joker4", "Tarot#@", "Planet#@", "Spectral#@", "soul_Tarot@",
    "soul_Planet@", "soul_Spectral@", "omen_globe", "Enhanced#@", "front#@", "stdset@", "standard_edition@", "stdseal@",
    "stdsealtype@", "lucky_mult", "lucky_money", "glass", "hook", "wheel", "cerulean_bell", "crimson_heart", "aajk",
    "wheel_of_fortune", "aura", "sigil", "ouija", "random_destroy", "familiar_create", "incantation_create",
    "grim_create", "spe_card", "immolate", "ankh_choice", "hex", "ectoplasm", "misprint", "space", "business",
    "bloodstone", "parking", "8ball", "halu@", "gros_michel", "cavendish", "to_do", "madness", "invisible", "perkeo",
    "marb_fr", "cert_fr", "certsl",
)  # fmt: skip
SOURCES = (
    "", "sho", "buf", "ar1", "ar2", "pl1", "spe", "sta", "jud", "sou", "wra", "rif", "top", "uta", "rta", "emp", "pri",
    "car", "hal", "vag", "sup", "sea", "sixth", "8ba",
)  # fmt: skip

# A stream's integer packs its name, source, ante and attempt, from the lowest bits up. These are the fields' units.
# The ante is filled in only in the hash table's key.
_SOURCE = 1 << 7
_ANTE = 1 << 12
ATTEMPT = 1 << 19  # when a pool's pick is unavailable, the game tries again on a new stream
MAX_ATTEMPTS = 4000
_ANTE_SHIFT = 8  # keeps a negative ante's key above 0, since 0 marks a stream whose name has no ante
_AT, _SHARP, _MINUS, _ZERO = b"@#-0"
_RESAMPLE = tuple(b"_resample")

_KNUTH_MULTIPLIER = 2654435761  # for multiplicative hashing
_SEEDING_STEPS = 11  # LuaJIT discards ten numbers after seeding

Words = tuple[Any, Any, Any, Any]  # the state of LuaJIT's generator: four uint64


def stream_id(name: str) -> int:
    """Return the number of the stream with one of the `NAMES`."""
    return NAMES.index(name)


def source_id(name: str) -> int:
    """Return what one of the `SOURCES` adds to a stream's number."""
    return SOURCES.index(name) * _SOURCE


@kit.rule
def floored(number: float) -> float:
    """Round down to a float. Unlike `math.floor`, this accepts huge numbers and infinity."""
    return float(np.floor(number))


@kit.rule
def _mix(run: Run, mixed: float, letters: kit.Array[int], count: int, offset: int) -> float:
    """Fold `count` letters, last first, into a hash in [0, 1). `offset` is their position in the whole text."""
    for place in range(count - 1, -1, -1):
        if mixed == 0:  # the game divides by zero here
            mixed = 1.0
            run.is_inexact = True
        mixed = 1.1239285023 / mixed * letters[place] * math.pi + math.pi * (offset + place + 1)
        mixed -= floored(mixed)
    return mixed


@kit.rule
def _hash(run: Run, length: int) -> float:
    """Return the hash of the name in `streams.text` followed by the seed.

    The hash runs backwards, so all names of one length share the seed's part, which is cached.
    """
    table = run.streams
    if table.seed_parts[length] == 0:
        table.seed_parts[length] = _mix(run, 1.0, table.seed, table.seed_length, length)
    return _mix(run, table.seed_parts[length], table.text, length, 0)


@kit.rule
def restart_streams(run: Run) -> None:
    """Forget every stream. Call this after changing the seed."""
    run.streams.keys[:] = 0
    run.streams.seed_parts[:] = 0
    run.streams.seed_hash = _hash(run, 0)


@kit.rule
def _spell_number(run: Run, end: int, number: int) -> int:
    """Append a number's digits to `streams.text` at `end`, and return the new length."""
    text = run.streams.text
    if number < 0:
        text[end] = _MINUS
        end += 1
        number = -number
    unit = 1
    while unit * 10 <= number:
        unit *= 10
    while unit:
        text[end] = _ZERO + number // unit % 10
        end += 1
        unit //= 10
    return end


@kit.rule
def _spell(run: Run, tables: RunTables, stream: int) -> int:
    """Write a stream's full name into `streams.text`, and return its length."""
    text = run.streams.text
    end = 0
    name = stream % _SOURCE
    source = stream % _ANTE // _SOURCE
    for place in range(1, tables.stream_names[name, 0] + 1):
        letter = tables.stream_names[name, place]
        if letter == _AT:
            end = _spell_number(run, end, run.ante)
        elif letter == _SHARP:
            for inner in range(1, tables.source_names[source, 0] + 1):
                text[end] = tables.source_names[source, inner]
                end += 1
        else:
            text[end] = letter
            end += 1
    if stream >= ATTEMPT:
        for letter in _RESAMPLE:
            text[end] = letter
            end += 1
        end = _spell_number(run, end, stream // ATTEMPT + 1)
    return end


@kit.rule
def find_stream(run: Run, tables: RunTables, stream: int) -> int:
    """Return a stream's place in the hash table, adding it if it is new.

    A new stream may replace one of an ante to which the run can no longer return.
    """
    key = stream + 1
    if tables.stream_antes[stream % _SOURCE]:
        key += _ANTE * ((run.ante + _ANTE_SHIFT) % (ATTEMPT // _ANTE))
    keys = run.streams.keys
    home = (key * _KNUTH_MULTIPLIER >> 16) % MAX_STREAMS
    free = -1
    for probe in range(MAX_STREAMS):
        place = (home + probe) % MAX_STREAMS
        if keys[place] == key:
            return place
        ante = keys[place] % ATTEMPT // _ANTE
        is_expired = 0 < ante <= run.ante + _ANTE_SHIFT - ANTES_KEPT
        if free < 0 and (keys[place] == 0 or is_expired):
            free = place
        if keys[place] == 0:
            break
    if free < 0:  # the table is full
        free = home
        run.is_inexact = True
    keys[free] = key
    run.streams.states[free] = _hash(run, _spell(run, tables, stream))
    return free


@kit.rule
def round13(number: float) -> float:
    """Return what printing a number with 13 decimals and reading it back gives, as the game does.

    If the product with 1e13 rounds to a tie, Dekker's exact product tells on which side the true one lies.
    """
    scaled = number * 1e13
    whole = floored(scaled)
    is_up = scaled - whole > 0.5
    if scaled - whole == 0.5:
        split = number * 134217729.0  # 2**27 + 1
        high = split - (split - number)
        low = number - high
        big = 10000000090112.0  # `big` and `small` are the two halves of 1e13
        small = -90112.0
        is_up = high * big - scaled + high * small + low * big + low * small >= 0
    return (whole + is_up) / 1e13


@kit.rule
def ticket(run: Run, tables: RunTables, stream: int) -> float:
    """Advance a stream, and return the number that seeds the generator for its next draw."""
    place = find_stream(run, tables, stream)
    state = 2.134453429141 + run.streams.states[place] * 1.72431234
    state = run.streams.states[place] = round13(state - floored(state))
    return (state + run.streams.seed_hash) / 2


@kit.rule
def _shifted(word: Any, q: int, r: int, m: int, t: int) -> Any:
    """Advance one word of the generator, which has these shift parameters."""
    kept = word >> np.uint64(m) << np.uint64(m)
    return ((word << np.uint64(q)) ^ word) >> np.uint64(r) ^ kept << np.uint64(t)


@kit.rule
def _stepped(words: Words) -> Words:
    """Advance LuaJIT's generator, which is L'Ecuyer's combined Tausworthe generator."""
    return (
        _shifted(words[0], 31, 45, 1, 18),
        _shifted(words[1], 19, 30, 6, 28),
        _shifted(words[2], 24, 48, 9, 7),
        _shifted(words[3], 21, 39, 17, 8),
    )


@kit.rule
def _seeded(run: Run, tables: RunTables, stream: int) -> Words:
    """Seed the generator from a stream, and return it ready for its first number.

    LuaJIT raises words that are too small. That never applies here, since every word is at least e.
    """
    first = np.float64(ticket(run, tables, stream) * math.pi + math.e)
    second = np.float64(first * math.pi + math.e)
    third = np.float64(second * math.pi + math.e)
    fourth = np.float64(third * math.pi + math.e)
    words: Words = first.view(np.uint64), second.view(np.uint64), third.view(np.uint64), fourth.view(np.uint64)
    for _ in range(_SEEDING_STEPS):
        words = _stepped(words)
    return words


@kit.rule
def _number(words: Words) -> float:
    """Return the generator's present number, in [0, 1)."""
    return float(np.int64((words[0] ^ words[1] ^ words[2] ^ words[3]) & np.uint64(2**52 - 1))) * 2.0**-52


@kit.rule
def uniform(run: Run, tables: RunTables, stream: int) -> float:
    """Draw a number in [0, 1) from a stream."""
    return _number(_seeded(run, tables, stream))


@kit.rule
def pick(run: Run, tables: RunTables, stream: int, count: int) -> int:
    """Draw an integer from 0 to `count - 1`. A preview gets the middle one."""
    return count // 2 if run.is_imagined else int(uniform(run, tables, stream) * count)


@kit.rule
def chance(run: Run, tables: RunTables, stream: int, odds: int) -> bool:
    """Roll a chance of 1 in `odds`, which Oops! All 6s raises."""
    return chance_share(run, tables, stream, odds) == 1


@kit.rule
def chance_share(run: Run, tables: RunTables, stream: int, odds: int) -> float:
    """Roll a chance of 1 in `odds`, and return 1 or 0. A preview gets the probability itself."""
    probability = (1 << run.perks[LUCK]) / odds
    if run.is_imagined:
        return min(probability, 1.0)
    return 1.0 if uniform(run, tables, stream) < probability else 0.0


@kit.rule
def shuffle(run: Run, tables: RunTables, stream: int, count: int) -> None:
    """Write a random permutation of `range(count)` into `run.order`."""
    order = run.order
    words = _seeded(run, tables, stream)
    for place in range(count):
        order[place] = place
    for place in range(count - 1, 0, -1):
        other = int(_number(words) * (place + 1))
        words = _stepped(words)
        order[place], order[other] = order[other], order[place]
