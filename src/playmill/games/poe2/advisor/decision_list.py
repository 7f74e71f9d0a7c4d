"""Fits a decision list (Rivest, 1987): an ordered list of rules, of which the first that applies decides.

The fit is a greedy search for the list that minimises

    the summed loss of its choices + RULE_COST * (number of rules + number of conditions / 10).
"""

from typing import NamedTuple

import numpy as np

from playmill.kit.typing import BoolArray, Float64Array

RULE_COST = 0.001  # the loss that a rule must save to be worth reading

_CONDITIONS_PER_RULE_COST = 10  # this many conditions cost as much as a rule
_MAX_RULES = 14
_MAX_CONDITIONS = 5  # of one rule


class DecisionRule(NamedTuple):
    """Makes `choice` for a sample in which all of `conditions` hold, unless that choice has an infinite loss there."""

    conditions: tuple[int, ...]  # columns of the features
    choice: int  # a column of the losses


class DecisionListFitter:
    """Fits a decision list to a table of samples.

    `features` has the shape (samples, conditions). `losses` has the shape (samples, choices + 1), and its last column
    is the loss of a sample that no rule covers.
    """

    def __init__(self, features: BoolArray, losses: Float64Array) -> None:
        self._features = features
        self._losses = losses
        self._coverage_cache: dict[DecisionRule, BoolArray] = {}

    def fit(self) -> list[DecisionRule]:
        """Grow a list, and then try to improve it by dropping each of its rules in turn and growing it again."""
        rules = self._grow([])
        for dropped in list(rules):
            regrown = self._grow([rule for rule in rules if rule != dropped])
            rules = min(rules, regrown, key=self._objective)
        return rules

    def _grow(self, rules: list[DecisionRule]) -> list[DecisionRule]:
        """Insert the best rule at the best position, for as long as that lowers the objective."""
        while len(rules) < _MAX_RULES:
            candidates = [
                [*rules[:position], self._best_rule(rules, position), *rules[position:]]
                for position in range(len(rules), -1, -1)
            ]
            best = min(candidates, key=self._objective)
            if self._objective(best) >= self._objective(rules):
                break
            rules = self._prune(best)
        return rules

    def _prune(self, rules: list[DecisionRule]) -> list[DecisionRule]:
        """Drop a rule or a condition, for as long as that lowers the objective."""
        while True:
            candidates = [rules]
            for position, (conditions, choice) in enumerate(rules):
                before = rules[:position]
                after = rules[position + 1 :]
                candidates.append(before + after)
                for dropped in conditions:
                    kept = tuple(condition for condition in conditions if condition != dropped)
                    candidates.append([*before, DecisionRule(kept, choice), *after])
            best = min(candidates, key=self._objective)
            if best is rules:
                return rules
            rules = best

    def _best_rule(self, rules: list[DecisionRule], position: int) -> DecisionRule:
        """Return a rule that saves much loss if it is inserted at `position`.

        A rule is grown for every choice at once. Each starts from the sample in which its choice saves the most, and
        greedily adds the conditions that hold in that sample.
        """
        is_undecided = np.ones(len(self._features), np.bool_)
        for rule in rules[:position]:
            is_undecided &= ~self._coverage(rule)
        features = self._features[is_undecided].astype(np.float64)  # (samples, conditions)
        choice_losses = self._losses[is_undecided, :-1]  # (samples, choices)
        current_losses = self._sample_losses(rules)[is_undecided, None]
        savings = np.where(np.isfinite(choice_losses), current_losses - choice_losses, 0.0)

        unconditional_savings = savings.sum(axis=0)
        best_saving = unconditional_savings.max()
        best_rule = DecisionRule((), int(unconditional_savings.argmax()))
        if not len(features):
            return best_rule

        holds_in_seed = features[savings.argmax(axis=0)].T > 0  # (conditions, choices)
        added = []  # for each round, the condition that was added to each choice's rule
        for _ in range(_MAX_CONDITIONS):
            total_savings = np.where(holds_in_seed, features.T @ savings, -np.inf)  # (conditions, choices)
            added.append(total_savings.argmax(axis=0))
            savings *= features[:, added[-1]]
            if total_savings.max() > best_saving + RULE_COST / _CONDITIONS_PER_RULE_COST:
                best_saving = total_savings.max()
                choice = int(total_savings.max(axis=0).argmax())
                conditions = {int(by_choice[choice]) for by_choice in added}
                best_rule = DecisionRule(tuple(sorted(conditions)), choice)
        return best_rule

    def _objective(self, rules: list[DecisionRule]) -> float:
        length = sum(1 + len(rule.conditions) / _CONDITIONS_PER_RULE_COST for rule in rules)
        return float(self._sample_losses(rules).sum() + RULE_COST * length)

    def _sample_losses(self, rules: list[DecisionRule]) -> Float64Array:
        """Return the loss of the choice that the list makes for each sample."""
        losses = self._losses[:, -1].copy()
        for rule in reversed(rules):
            np.copyto(losses, self._losses[:, rule.choice], where=self._coverage(rule))
        return losses

    def _coverage(self, rule: DecisionRule) -> BoolArray:
        """Return whether `rule` applies to each sample."""
        if rule not in self._coverage_cache:
            conditions_hold = self._features[:, rule.conditions].all(axis=1)
            self._coverage_cache[rule] = conditions_hold & np.isfinite(self._losses[:, rule.choice])
        return self._coverage_cache[rule]
