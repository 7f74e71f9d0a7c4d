"""The default layout, in which an action picks one of a short list of moves that are ranked by merit.

It builds on the parts of `menu/`, which find the moves and preview their scores. It adds a model of a round, which
gives each play and discard its chance of passing the blind, and gives a build its strength. The agent observes the
moves as a set, so one small network rates every move.

    episode.py       Reset and step: making the chosen move, and listing the next ones.
    observation.py   The observation.
    features.py      The indices of a move's features and ids.
    state.py         The records of the state.
    ranking.py       Drafting a move, and inserting it into the list.
    card_moves.py    The moves of a round: plays and discards.
    card_order.py    The best order of the cards in a play.
    item_moves.py    The moves with jokers, consumables, packs and blinds.
    joker_weights.py What each joker adds to the build.
    chances.py       The chance of passing a round, by dynamic programming.
    build.py         What a build scores with each hand type, and can expect in a round.
"""
