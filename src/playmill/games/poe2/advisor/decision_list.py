"""Fits a decision list (Rivest, 1987): rules in order, of which the first that applies decides."""

from typing import NamedTuple

import numpy as np

from playmill.kit.typing import BoolArray, Float64Array

RULE_COST = 0.001  # a rule must save this much to be worth reading, and a tenth more for each test

_MAX_RULES, _MAX_TESTS = 14, 5


class Rule(NamedTuple):
    tests: tuple[int, ...]  # columns of the facts, which must all hold
    choice: int  # a column of the losses


class DecisionList:
    """`facts` and `losses` have a row for each situation.

    A rule does not apply where its choice has an infinite loss. The last column is the loss of having no rule.
    """

    def __init__(self, facts: BoolArray, losses: Float64Array) -> None:
        self._facts, self._losses = facts, losses
        self._reaches: dict[Rule, BoolArray] = {}

    def fit(self) -> list[Rule]:
        """Adds rules while that pays, and then tries to do better by starting again without each."""
        rules = self._grown([])
        for rule in list(rules):
            rules = min(rules, self._grown([other for other in rules if other != rule]), key=self._score)
        return rules

    def _grown(self, rules: list[Rule]) -> list[Rule]:
        while len(rules) < _MAX_RULES:
            drafts = [[*rules[:at], self._best_rule(rules, at), *rules[at:]] for at in range(len(rules), -1, -1)]
            if self._score(best := min(drafts, key=self._score)) >= self._score(rules):
                break
            rules = self._pruned(best)
        return rules

    def _reach(self, rule: Rule) -> BoolArray:
        if rule not in self._reaches:
            self._reaches[rule] = self._facts[:, rule.tests].all(axis=1) & np.isfinite(self._losses[:, rule.choice])
        return self._reaches[rule]

    def _outcome(self, rules: list[Rule]) -> Float64Array:
        losses = self._losses[:, -1].copy()
        for rule in reversed(rules):
            np.copyto(losses, self._losses[:, rule.choice], where=self._reach(rule))
        return losses

    def _score(self, rules: list[Rule]) -> float:
        return float(self._outcome(rules).sum() + RULE_COST * sum(1 + len(rule.tests) / 10 for rule in rules))

    def _best_rule(self, rules: list[Rule], place: int) -> Rule:
        """For each choice at once, narrows in on the situation where it would save most."""
        undecided = ~np.any([np.zeros(len(self._facts), np.bool_), *map(self._reach, rules[:place])], axis=0)
        facts, offers = self._facts[undecided].astype(np.float64), self._losses[undecided, :-1]
        savings = np.where(np.isfinite(offers), self._outcome(rules)[undecided, None] - offers, 0.0)
        saved, best = savings.sum(axis=0).max(), Rule((), int(savings.sum(axis=0).argmax()))
        if not len(facts):
            return best
        holds_there, tests = facts[savings.argmax(axis=0)].T > 0, []
        for _ in range(_MAX_TESTS):
            totals = np.where(holds_there, facts.T @ savings, -np.inf)
            tests.append(totals.argmax(axis=0))
            savings *= facts[:, tests[-1]]
            if totals.max() > saved + RULE_COST / 10:
                choice = int(totals.max(axis=0).argmax())
                saved, best = totals.max(), Rule(tuple(sorted({int(test[choice]) for test in tests})), choice)
        return best

    def _pruned(self, rules: list[Rule]) -> list[Rule]:
        while True:
            drafts = [rules]
            for place, (tests, choice) in enumerate(rules):
                shorter = [[Rule(tuple(test for test in tests if test != dropped), choice)] for dropped in tests]
                drafts += [[*rules[:place], *middle, *rules[place + 1 :]] for middle in ([], *shorter)]
            if (best := min(drafts, key=self._score)) is rules:
                return rules
            rules = best
