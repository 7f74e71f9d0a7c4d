"""Ranking the moves of a position by their chance of winning, from what a player can see."""

from typing import Any, NamedTuple

import playmill
from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice import choices
from playmill.games.balatro.advice.odds import DrawOdds, draw_odds
from playmill.games.balatro.advice.words import item_names, move_words
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.menu.episode import arrange_jokers
from playmill.games.balatro.menu.state import NO_MOVE
from playmill.games.balatro.ranked.state import NO_AIM, RankedState
from playmill.games.balatro.text.notation import first, hand_of
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.games.balatro.text.session import Move, Session

_STEPS_WITH_CRITIC = 12_000
_STEPS_WITHOUT_CRITIC = 200_000
_DEPTH = 8  # the moves of a rollout before the critic rates it
_MAX_COMPARED = 6
# The jokers that bring chance into a hand, and DNA, whose copy a preview leaves out.
_RANDOM_JOKERS = [
    KEYS[f"j_{name}"] for name in ("misprint", "bloodstone", "space", "business", "reserved_parking", "dna")
]


class Play(NamedTuple):
    """The hand type and the score of a play. The score is a mean unless it `is_sure`."""

    hand: str
    score: float
    is_sure: bool
    passes: bool
    """Whether that score passes the blind."""


class Advice(NamedTuple):
    """One move of a position, and how good it is."""

    moves: list[Move]
    """The moves of the game that it takes."""
    words: str
    items: list[str]
    result: playmill.RankedAction
    play: Play | None = None
    draw: DrawOdds | None = None


class Adviser:
    """Advises with one policy, which plays the ranked or the menu layout.

    If the policy's critic has learned nothing but wins, it rates each position a few moves ahead. Any other policy
    plays each run to its end.
    """

    def __init__(self, policy: str, steps: int | None) -> None:
        self._ranker = playmill.ActionRanker(policy, on="balatro", game_settings={"masks": True, "endless": False})
        game = self._ranker.game
        if not game.stages:
            raise playmill.InputError("Advice needs a policy of the ranked or the menu layout, and this is a flat one.")
        weights = self._ranker.critic_weights or {}
        self.uses_critic = {name: weight for name, weight in weights.items() if weight > 0} == {"win": 1}
        self._steps = steps or (_STEPS_WITH_CRITIC if self.uses_critic else _STEPS_WITHOUT_CRITIC)
        self._env = kit.SingleEnv(game, ["reset", "step"])
        self._tables: Any = kit.proxy(game.tables)

    def advise(self, session: Session) -> list[Advice]:
        """Return the moves that are worth considering, the best first."""
        run = session.run
        env = self._env
        env.reset()
        env.state["run"] = session.record[0]
        env.state["run"]["has_won"] = False  # a run that plays on after its win is advised to beat its present ante
        env.state["last_ante"] = max(c.LAST_ANTE, run.ante)
        env.state["menu"]["verb"] = NO_MOVE
        is_ranked = self._ranker.game.state is RankedState
        if is_ranked:
            env.state["move_count"] = 0
        if run.phase == c.CASH_OUT:  # each rollout's first action cashes out, into a shop of its own
            return [Advice([Move(c.TAKE_PAYOUT)], f"Cash out ${run.payout}", [], self._rank([0], 1)[0])]

        env.step(0)  # without listed moves, this only lists them
        state: Any = kit.proxy(env.state)
        listed, contenders = self._shortlist(choices.choices_in(state, is_ranked))
        results = self._rank([choice.action for choice in listed], contenders)

        plays = [self._play(state, choice) for choice in listed]
        if run.phase != c.PLAY:
            arrange_jokers(state, self._tables)
        serials = [joker.card.serial for joker in first(state.run.jokers, state.run.joker_count)]
        ranked = []
        for result in results:
            choice = listed[result.index]
            moves = choices.moves_of(run, choice, serials)
            words = move_words(run, session.tables, choice)
            if any(move.verb == c.MOVE_JOKER for move in moves):
                words = f"Order the jokers, and {words[0].lower()}{words[1:]}"
            play = plays[result.index]
            ranked.append(Advice(moves, words, item_names(run, choice), result, play, _draw(state, choice, play)))
        return ranked

    def _shortlist(self, by_merit: list[choices.Choice]) -> tuple[list[choices.Choice], int]:
        """Return the moves to compare, with the policy's own first, and how many of the first may be picked.

        A critic overrates some moves that its policy never makes. So only those that the policy finds plausible may be
        picked, and a few more with the highest merit are rated for comparison.
        """
        candidates = self._ranker.candidates(self._env)[:, 0].tolist()
        if not self.uses_critic:
            return sorted(by_merit, key=lambda choice: choice.action != candidates[0]), len(by_merit)
        del candidates[_MAX_COMPARED - 1 :]  # which leaves room for the move with the highest merit
        plausible = [choice for action in candidates for choice in by_merit if choice.action == action]
        others = [choice for choice in by_merit if choice.action not in candidates]
        return [*plausible, *others][:_MAX_COMPARED], len(plausible)

    def _rank(self, actions: list[int], contenders: int) -> list[playmill.RankedAction]:
        depth = _DEPTH if self.uses_critic else None
        return self._ranker.rank(self._env, actions, steps=self._steps, depth=depth, contenders=contenders)

    def _play(self, state: Any, choice: choices.Choice) -> Play | None:
        if choice.option.verb != c.PLAY_HAND:
            return None
        run = state.run
        choices.show_hand(state, self._tables)
        score = choices.score_in_order(state, self._tables, choice.option.cards, choice.order)
        is_sure = is_score_sure(run, choice.option.cards)
        return Play(HAND_NAMES[state.dream.played.hand], score, is_sure, passes=run.score + score >= run.goal)


def _draw(state: Any, choice: choices.Choice, play: Play | None) -> DrawOdds | None:
    """Return the odds of the draw that follows a move, unless it has none or the boss would not let it score."""
    run = state.run
    draw = draw_odds(run, choice.aim, state.keeps[choice.aim], choice.option.cards) if choice.aim != NO_AIM else None
    if draw is None or (play and (play.passes or run.hands == 1)):
        return None
    played = {name for hand, name in enumerate(HAND_NAMES) if run.round_plays[hand]} | ({play.hand} if play else set())
    if run.curse == c.MOUTH and played:
        allowed = HAND_NAMES[run.only_hand] if run.hands_used else played.pop()
        return draw if HAND_NAMES[draw.hand] == allowed else None
    return None if run.curse == c.EYE and HAND_NAMES[draw.hand] in played else draw


def is_score_sure(run: Any, cards: int) -> bool:
    """Return whether neither chance nor anything hidden bears on the score of a bitmask of the held cards."""
    hand = hand_of(run)
    return not (
        run.curse in (c.HOOK, c.ACORN)
        or any(card.is_down for card in hand)
        or any(cards >> place & 1 and card.enhancement == c.LUCKY for place, card in enumerate(hand))
        or any(joker.key in _RANDOM_JOKERS for joker in first(run.jokers, run.joker_count))
    )
