"""The rules of a run. They name no joker: what jokers do is in `jokers/`.

A run begins with `new_run.begin_run`. From then on, `legality.is_legal` checks a move and `moves.make_move` makes it.
Each module imports only the modules below it, except that `triggers.py` calls the jokers' own rules.

    moves.py         Making a move.
    legality.py      Which moves are legal.
    hidden.py        Resampling what the player cannot see, for search.
    new_run.py       The start of a run.
    antes.py         Between rounds: cashing out, bosses, and skipping for tags.
    packs.py         Booster packs.
    shop.py          The shop and its vouchers.
    rounds.py        The start and the end of a round.
    hands.py         Playing and discarding.
    score.py         The score of a played hand.
    triggers.py      Triggering the jokers at an event.
    consumables.py   Tarots, Planets and Spectrals.
    passives.py      What follows from owning jokers: perks, slots and copying.
    tags.py          The queue of tags.
    piles.py         The deck, the draw pile and the hand.
    effects.py       A joker effect's conditions and results.
    items.py         Creating and pricing items.
    poker.py         Recognising poker hands.
    cards.py         The rank, suits and debuff of a playing card.
    streams.py       The game's random numbers.
"""
