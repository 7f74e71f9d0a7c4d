"""The game's random numbers. Each named stream holds a double, and each draw seeds LuaJIT's generator afresh.

A stream is a number: the sum of a name's, a source's and a number of attempts.
"""

import math
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro.state import ANTES_KEPT, MAX_STREAMS, Book, Run
from playmill.games.balatro.terms import LUCK

# @ stands for the ante, and # for the source.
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

_SOURCE, _ANTE, ATTEMPT, MAX_ATTEMPTS = 1 << 7, 1 << 12, 1 << 19, 4000
_ANTE_SHIFT = 8  # keeps a negative ante's key above 0, which marks a stream without one
_AT, _SHARP, _MINUS, _ZERO = b"@#-0"
_RESAMPLE = tuple(b"_resample")

Words = tuple[Any, Any, Any, Any]


def streams(*names: str) -> list[int]:
    return [NAMES.index(name) for name in names]


def sources(*names: str) -> list[int]:
    return [SOURCES.index(name) * _SOURCE for name in names]


@kit.rule
def floored(number: float) -> float:
    """Unlike `math.floor`, it takes huge numbers and infinity."""
    return float(np.floor(number))


@kit.rule
def _mix(run: Run, mixed: float, letters: kit.Array[int], count: int, offset: int) -> float:
    for place in range(count - 1, -1, -1):
        if mixed == 0:  # the game divides by zero here
            mixed, run.is_inexact = 1.0, True
        mixed = 1.1239285023 / mixed * letters[place] * math.pi + math.pi * (offset + place + 1)
        mixed -= floored(mixed)
    return mixed


@kit.rule
def _hash(run: Run, length: int) -> float:
    """Of the scratch text, followed by the seed. It runs backwards, so names of one length share the seed's part."""
    known = run.streams
    if known.seed_parts[length] == 0:
        known.seed_parts[length] = _mix(run, 1.0, known.seed, known.seed_length, length)
    return _mix(run, known.seed_parts[length], known.text, length, 0)


@kit.rule
def restart_streams(run: Run) -> None:
    """After the seed has changed."""
    run.streams.keys[:] = 0
    run.streams.seed_parts[:] = 0
    run.streams.seed_hash = _hash(run, 0)


@kit.rule
def _spell_number(run: Run, end: int, number: int) -> int:
    if number < 0:
        run.streams.text[end], end, number = _MINUS, end + 1, -number
    unit = 1
    while unit * 10 <= number:
        unit *= 10
    while unit:
        run.streams.text[end], end, unit = _ZERO + number // unit % 10, end + 1, unit // 10
    return end


@kit.rule
def _spell(run: Run, book: Book, stream: int) -> int:
    """Write its name as the scratch text, and return the length."""
    text, end, name, source = run.streams.text, 0, stream % _SOURCE, stream % _ANTE // _SOURCE
    for place in range(1, book.stream_names[name, 0] + 1):
        letter = book.stream_names[name, place]
        if letter == _AT:
            end = _spell_number(run, end, run.ante)
        elif letter == _SHARP:
            for inner in range(1, book.source_names[source, 0] + 1):
                text[end], end = book.source_names[source, inner], end + 1
        else:
            text[end], end = letter, end + 1
    if stream >= ATTEMPT:
        for letter in _RESAMPLE:
            text[end], end = letter, end + 1
        end = _spell_number(run, end, stream // ATTEMPT + 1)
    return end


@kit.rule
def _find(run: Run, book: Book, stream: int) -> int:
    """Its place in the hash table. A new one may take that of an ante to which the run cannot return."""
    key = stream + 1 + (_ANTE * ((run.ante + _ANTE_SHIFT) % 128) if book.stream_antes[stream % _SOURCE] else 0)
    keys, home, free = run.streams.keys, (key * 2654435761 >> 16) % MAX_STREAMS, -1
    for probe in range(MAX_STREAMS):
        place = (home + probe) % MAX_STREAMS
        if keys[place] == key:
            return place
        ante = keys[place] % ATTEMPT // _ANTE
        if free < 0 and (keys[place] == 0 or 0 < ante <= run.ante + _ANTE_SHIFT - ANTES_KEPT):
            free = place
        if keys[place] == 0:
            break
    if free < 0:
        free, run.is_inexact = home, True
    keys[free], run.streams.states[free] = key, _hash(run, _spell(run, book, stream))
    return free


@kit.rule
def round13(number: float) -> float:
    """What printing 13 decimals and reading them back gives. Dekker's product settles the near ties."""
    scaled = number * 1e13
    whole = floored(scaled)
    is_up = scaled - whole > 0.5
    if scaled - whole == 0.5:
        split = number * 134217729.0
        high = split - (split - number)
        low, big, small = number - high, 10000000090112.0, -90112.0  # the halves of 1e13
        is_up = high * big - scaled + high * small + low * big + low * small >= 0
    return (whole + is_up) / 1e13


@kit.rule
def ticket(run: Run, book: Book, stream: int) -> float:
    place = _find(run, book, stream)
    state = 2.134453429141 + run.streams.states[place] * 1.72431234
    state = run.streams.states[place] = round13(state - floored(state))
    return (state + run.streams.seed_hash) / 2


@kit.rule
def _shifted(word: Any, q: int, r: int, m: int, t: int) -> Any:
    kept = word >> np.uint64(m) << np.uint64(m)
    return ((word << np.uint64(q)) ^ word) >> np.uint64(r) ^ kept << np.uint64(t)


@kit.rule
def _stepped(words: Words) -> Words:
    """L'Ecuyer's combined Tausworthe generator."""
    return (
        _shifted(words[0], 31, 45, 1, 18),
        _shifted(words[1], 19, 30, 6, 28),
        _shifted(words[2], 24, 48, 9, 7),
        _shifted(words[3], 21, 39, 17, 8),
    )


@kit.rule
def _seeded(run: Run, book: Book, stream: int) -> Words:
    """Ready for the first number. Every word is at least e, so none is as small as those that LuaJIT raises."""
    first = np.float64(ticket(run, book, stream) * math.pi + math.e)
    second = np.float64(first * math.pi + math.e)
    third = np.float64(second * math.pi + math.e)
    fourth = np.float64(third * math.pi + math.e)
    words: Words = first.view(np.uint64), second.view(np.uint64), third.view(np.uint64), fourth.view(np.uint64)
    for _ in range(11):
        words = _stepped(words)
    return words


@kit.rule
def _number(words: Words) -> float:
    return float(np.int64((words[0] ^ words[1] ^ words[2] ^ words[3]) & np.uint64(2**52 - 1))) * 2.0**-52


@kit.rule
def uniform(run: Run, book: Book, stream: int) -> float:
    return _number(_seeded(run, book, stream))


@kit.rule
def pick(run: Run, book: Book, stream: int, count: int) -> int:
    """From 0."""
    return count // 2 if run.is_imagined else int(uniform(run, book, stream) * count)


@kit.rule
def chance(run: Run, book: Book, stream: int, odds: int) -> bool:
    """1 in `odds`."""
    return luck(run, book, stream, odds) == 1


@kit.rule
def luck(run: Run, book: Book, stream: int, odds: int) -> float:
    """The same as 1 or 0, or in an imagined run as the probability."""
    probability = (1 << run.perks[LUCK]) / odds
    return min(probability, 1.0) if run.is_imagined else 1.0 * (uniform(run, book, stream) < probability)


@kit.rule
def shuffle(run: Run, book: Book, stream: int, count: int) -> None:
    """Make the scratch `order` a permutation of so many places."""
    order, words = run.order, _seeded(run, book, stream)
    for place in range(count):
        order[place] = place
    for place in range(count - 1, 0, -1):
        other, words = int(_number(words) * (place + 1)), _stepped(words)
        order[place], order[other] = order[other], order[place]
