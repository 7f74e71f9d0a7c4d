"""What to do next with one ring."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.goal import holds
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.items.item import Item
from playmill.games.poe2.reachability import check_reachable
from playmill.games.poe2.solver.cost_distribution import Bill, sample_bills, summarise
from playmill.games.poe2.solver.policy_iteration import can_finish
from playmill.games.poe2.solver.problem import held_on, left_out, pose
from playmill.games.poe2.solver.solution import FRESH, Option, Plan
from playmill.games.poe2.task import Task

Status = Literal["craft", "start over", "finished", "corrupted", "hopeless", "unidentified", "ambiguous"]


@dataclass(frozen=True)
class Advice:
    status: Status
    message: str
    ranked: list[Option]
    """Every use that is allowed, best first."""
    cost: Bill | None
    """To finish, from here."""
    readings: list[tuple[str, "Advice"]]
    """If the text can be read in several ways: what is particular to each, and the advice for it."""
    about: str
    left_out: str
    item: Item

    def to_json(self) -> dict[str, Any]:
        def verdict(advice: Advice) -> dict[str, Any]:
            ranked = [option._asdict() for option in advice.ranked]
            return {"status": advice.status, "message": advice.message, "ranked": ranked}

        return {
            **verdict(self),
            "cost": self.cost and self.cost._asdict(),
            "readings": [{"reading": words, **verdict(advice)} for words, advice in self.readings],
            "about": self.about,
            "left_out": self.left_out,
            "item": self.item.to_json(),
        }


class _Verdict(NamedTuple):
    status: Status
    message: str
    ranked: list[Option]
    plan: Plan | None = None
    place: int = FRESH  # of the ring in the plan


class Adviser:
    """`task` describes the bases that starting over would buy."""

    def __init__(self, task: Task, also: Sequence[str]) -> None:
        self._task, self._also = task, also
        self._fresh = Plan(pose(task, also))
        self._base_price = task.prices.get(NEW_BASE)

    def advise(self, item: Item) -> Advice:
        def worded(verdict: _Verdict, cost: Bill | None = None) -> Advice:
            return Advice(*verdict[:3], cost, [], self._task.about, left_out(self._fresh.problem), item)

        if not item.identified:
            return worded(_Verdict("unidentified", "Identify the ring with a Scroll of Wisdom, and copy it again.", []))
        possibilities = item.possibilities()
        verdicts = [self._judge(item.ring(each, self._task.catalog), item.sealed) for each in possibilities]
        names = (" and ".join(map(str, each)) for each in item.differences(possibilities))
        readings = list(zip(names, map(worded, verdicts), strict=True)) if len(verdicts) > 1 else []
        if all(verdict[:3] == verdicts[0][:3] for verdict in verdicts):
            return dataclasses.replace(worded(verdicts[0], self._bill(verdicts[0])), readings=readings)
        return dataclasses.replace(worded(_undecided(item, verdicts)), readings=readings)

    def _judge(self, ring: Ring, sealed: str | None) -> _Verdict:
        if holds(self._task.goal, tuple(ring.modifiers)):
            return _Verdict("finished", "The ring is finished: it meets the goal.", [])
        if ring.corrupted:
            return self._given_up(
                "corrupted", f"The ring is {sealed or 'corrupted'}, so nothing more can be used on it."
            )
        own = dataclasses.replace(self._task, base=ring.base, item_level=ring.item_level)
        if reason := unreachable(own):
            return self._given_up("hopeless", f"This ring is hopeless. {reason}")

        plan, held = self._plan_for(ring, own), held_on(ring)
        place = plan.model.locate(ring.rarity, held)
        ranked = [] if plan.is_hopeless(place) else plan.options(place)
        if ranked and ranked[0].use != (NEW_BASE,):
            return _Verdict("craft", f"Use {' + '.join(ranked[0].use)}.", ranked, plan, place)
        if not can_finish(plan.problem, ring.rarity, held):
            cause = "its fractured modifier is in the way" if ring.fractured else "the priced items cannot repair it"
            return self._given_up("hopeless", f"This ring is hopeless: {cause}.")
        if not ranked:
            return self._given_up("hopeless", "This ring is all but hopeless: no strategy is sure to finish it.")
        return _Verdict(
            "start over", "Start over: a new base costs less than going on with this ring.", ranked, plan, place
        )

    def _plan_for(self, ring: Ring, own: Task) -> Plan:
        """The plan for new bases serves, unless the ring is unlike any that they can become."""
        is_alike = (own.base.rare_slots, own.item_level) == (self._task.base.rare_slots, self._task.item_level)
        usual = self._fresh if is_alike else Plan(pose(own, self._also))
        sides = usual.model.layers[ring.rarity].sides
        oddities = tuple(each for each in held_on(ring) if sides[each.modifier.side].number_of(each) < 0)
        if not oddities and (is_alike or self._base_price is None):
            return usual
        fresh_cost = None if self._base_price is None else self._fresh.sure_cost()
        lowest = ring.rarity if oddities else NORMAL
        return Plan(dataclasses.replace(usual.problem, oddities=oddities, lowest_rarity=lowest, fresh_cost=fresh_cost))

    def _given_up(self, status: Status, message: str) -> _Verdict:
        if self._base_price is None:
            return _Verdict(status, message, [])
        restart = Option((NEW_BASE,), self._base_price, self._base_price + self._fresh.sure_cost())
        base = f"{self._task.base.name} of item level {self._task.item_level}"
        return _Verdict(status, f"{message} Start over with a Normal {base}.", [restart])

    def _bill(self, verdict: _Verdict) -> Bill | None:
        if not verdict.ranked:
            return Bill(0.0, 0.0, 0.0) if verdict.status == "finished" else None
        if verdict.plan is None:
            bills = verdict.ranked[0].price + sample_bills(self._fresh, FRESH)
        else:
            bills = sample_bills(verdict.plan, verdict.place, self._fresh)
        return summarise(verdict.ranked[0].expected_cost, bills)


def unreachable(task: Task) -> str | None:
    """Why no luck could reach the goal, or None."""
    try:
        check_reachable(task)
    except InputError as error:
        return str(error)
    return None


def _undecided(item: Item, verdicts: list[_Verdict]) -> _Verdict:
    """If all readings have one best move, the uses that all allow are ranked, each at its highest cost."""
    remedy = "Copy the ring with Ctrl+Alt+C."
    if len(item.readings) == 1:
        remedy = "Add ' (fractured)' to the line of the fractured modifier."
    message = f"The text is ambiguous: it has {len(verdicts)} readings. {remedy}"
    if len({verdict.ranked[0].use if verdict.ranked else None for verdict in verdicts}) > 1 or not verdicts[0].ranked:
        return _Verdict("ambiguous", message, [])
    by_use = [{option.use: option for option in verdict.ranked} for verdict in verdicts]
    shared = ([options[use] for options in by_use] for use in by_use[0] if all(use in options for options in by_use))
    ranked = sorted((max(each, key=_cost) for each in shared), key=_cost)
    return _Verdict("ambiguous", f"{message} In each, the best move is {' + '.join(ranked[0].use)}.", ranked)


def _cost(option: Option) -> float:
    return option.expected_cost
