"""Parses a goal as players say it, such as "T1 life, 30% fire res, double ele res, an open suffix".

A clause has a name, and may have a count, a tier and a value. A number that could be more than one of these, or a name
that fits several modifiers, is refused with its readings.
"""

import re
import unicodedata
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.goal import ANY_TIER, HUNDREDTHS, MAX_CLAUSES, Clause, Count, OpenSlots, Total
from playmill.games.poe2.crafting.modifier import EITHER, SIDE_NAMES
from playmill.games.poe2.goals.vocabulary import Meaning, Vocabulary, multipliers_of, words_of
from playmill.kit.text import quote, suggest

EXAMPLE = "T1 life, 30% fire res, 2 resistances t3"

_MAX_READINGS_SHOWN = 6
_MAX_SMALL_VALUE = 10  # a stat that never rolls above this, such as a skill level, is asked for by value

_COUNT_WORDS = {"one": 1, "single": 1, "two": 2, "double": 2, "dual": 2, "three": 3, "triple": 3, "tri": 3, "four": 4}
_COUNT = re.compile(rf"\b({'|'.join(_COUNT_WORDS)})\b(?! additional)|\b(\d{{1,4}}) ?x\b|\bx ?(\d{{1,4}})\b")
# "t3", "tier 3", "t3+" and "t1-t3" all mean tier 3 or better.
_TIER = re.compile(r"\bt(?:ier)? ?(?:\d{1,4} ?(?:-|/|to|or) ?t|1 ?[-/] ?)?(\d{1,4})\b(?:\+(?!\d)| or better)?")
# A number after one of these words is part of a line's wording, as in "per 100 maximum Life".
_NOT_IN_WORDING = "(?<!per )(?<!retain )(?<!than )(?<!within )(?<!expend at least )(?<!to fire )"
_NUMBER = re.compile(_NOT_IN_WORDING + r"(?<![\w.#])(\+ ?)?(\d{1,5}(?:\.\d{1,2})?)(?![\d.])(\+)?( ?%)?(\+(?!\d))?")
_OPEN_SLOTS = re.compile(
    r"(?=.*\b(?:open|free|empty)\b)(?:(?:an?|open|free|empty|slots?|(prefix|suffix|affix)(?:es)?) ?)+"
)
_COPIED_EXTRAS = re.compile(r"(?<=\d) ?\([\d.]+-[\d.]+\)|\((?:fractured|crafted|desecrated|explicit)\)|^[-*•] ")
_ELEMENT_WORDS = {"fire", "cold", "lightning", "light", "chaos"}


class _Number(NamedTuple):
    value: float
    has_plus: bool
    is_percent: bool
    comes_first: bool

    @property
    def is_bare(self) -> bool:
        return not (self.has_plus or self.is_percent) and self.value % 1 == 0


def parse_expression(expression: str, catalog: Catalog) -> list[Clause]:
    """Return the clauses of an expression. It stops one past the limit, which is enough for a refusal."""
    parser = _ExpressionParser(catalog)
    return [parser.parse_clause(text) for text in parser.split(expression)[: MAX_CLAUSES + 1]]


class _ExpressionParser:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._vocabulary = Vocabulary(catalog)

    def split(self, expression: str) -> list[str]:
        """Split at commas, semicolons, line ends, "and", and a plus that belongs to no number or tier."""
        text = unicodedata.normalize("NFKC", expression).replace("–", "-").replace("&", " and ")
        text = re.sub(r"(?<![\w.])(\d+),(\d\d?) ?%", r"\1.\2%", text)  # a decimal comma
        clauses = []
        for part in re.split(r"[;\n]|(?<!Global Armour),", text):
            bare = _COPIED_EXTRAS.sub("", " ".join(part.split())).strip(" .")
            if self._vocabulary.read_line(bare):
                clauses.append(bare)
                continue
            for piece in _split_at_plus(bare):
                clauses += self._split_at_and(piece)
        return [clause.strip() for clause in clauses if clause.strip()]

    def _split_at_and(self, text: str) -> list[str]:
        """Split at "and", unless it is part of a line, as in "increased Armour and Evasion"."""
        pieces = re.split(r" and ", text, flags=re.IGNORECASE)
        names = [_NUMBER.sub("", _TIER.sub("", piece.casefold())) for piece in pieces]
        are_groups = all(map(self._vocabulary.of_group, names))
        is_one_line = "#" in text or (not are_groups and self._vocabulary.is_exact_line(" ".join(names)))
        if is_one_line or self._vocabulary.of_group(" and ".join(names)):
            return [text]
        if len(pieces) > 1 and any(name.strip() in _ELEMENT_WORDS for name in names):
            raise InputError(
                f"The goal {quote(text)} could ask for one of them, for each or for their sum. Write each in full, as "
                "in '30% fire res, 30% cold res', or join them with a slash for either one."
            )
        return pieces

    def parse_clause(self, text: str) -> Clause:
        if re.search("[<≤]", text):
            raise InputError(f"The goal's clause {quote(text)} sets an upper limit. A goal can only ask for at least.")
        line = self._vocabulary.read_line(text)
        if line:
            return self._total(*line)

        rest = text.casefold()
        tiers = [int(tier) for tier in _TIER.findall(rest)]
        rest = _TIER.sub(" ", rest).strip()
        counts = [_COUNT_WORDS.get(word) or int(before or after) for word, before, after in _COUNT.findall(rest)]
        rest = _COUNT.sub(" ", rest).strip()
        numbers = [
            _Number(float(match[2]), bool(match[1] or match[3] or match[5]), bool(match[4]), match.start() == 0)
            for match in _NUMBER.finditer(rest)
        ]
        name = " ".join(_NUMBER.sub(" ", rest).split())

        if len(numbers) == 2 and re.search(r"\d (to|-) ?\d|\d-\d", rest):  # added damage goes by its mean
            numbers = [_Number((numbers[0].value + numbers[1].value) / 2, True, False, False)]
            name = f"flat {name}"
        elif numbers and numbers[0].comes_first and not numbers[0].is_percent and numbers[0].value % 1 == 0:
            cannot_be_value = tiers or len(numbers) == 2 or _OPEN_SLOTS.fullmatch(name)
            if cannot_be_value and not counts:
                counts = [int(numbers.pop(0).value)]
        if len(tiers) > 1 or len(counts) > 1 or len(numbers) > 1:
            raise InputError(f"The goal's clause {quote(text)} has too many numbers. Put commas between clauses.")
        if 0 in (*tiers, *counts, *(number.value for number in numbers)):
            raise InputError("A goal's tiers, counts and values start at 1, and tier 1 is the best.")

        open_slots = _OPEN_SLOTS.fullmatch(name)
        if open_slots and not (tiers or numbers):
            side = SIDE_NAMES.index(open_slots[1]) if open_slots[1] in SIDE_NAMES else EITHER
            return OpenSlots(side, counts[0] if counts else 1)

        number = numbers[0] if numbers else None
        meaning = self._find_meaning(text, name, number)
        clause = Count(meaning.name, meaning.types, counts[0] if counts else 1, min([*tiers, ANY_TIER]))
        if number is None:
            if "total" in words_of(name):
                raise InputError(f"The goal's clause {quote(text)} needs a number, as in '80 total res'.")
            return self._checked_count(text, clause, meaning)
        if counts or tiers:
            return self._checked_count(
                text, Count(clause.name, clause.types, clause.needed, clause.max_tier, number.value), meaning
            )
        return self._with_lone_number(text, name, meaning, number)

    def _find_meaning(self, text: str, name: str, number: _Number | None) -> Meaning:
        """Return the meaning of a name, or of several that are joined by a slash or by "or"."""
        names = re.split(r"/| or (?!more|better)", name)
        last_word = names[-1].split()[-1:] if len(names[-1].split()) > 1 else []
        is_percent = number is not None and number.is_percent
        has_plus = number is not None and number.has_plus
        chosen = []
        for each in names:
            # In "fire/cold res", the last word belongs to every name.
            completed = " ".join([each, *last_word]) if each.strip() in _ELEMENT_WORDS else each
            meanings = self._vocabulary.meanings(completed.strip(), is_percent, has_plus)
            if not meanings:
                raise InputError(
                    f"The goal asks for {quote(text)}, which fits no modifier of the class {self._catalog.item_class}. "
                    f"{suggest(each.strip(), self._vocabulary.suggestions())} A goal reads like '{EXAMPLE}'."
                )
            if len(meanings) > 1:
                readings = " or ".join(f"'{meaning.name}'" for meaning in meanings[:_MAX_READINGS_SHOWN])
                raise InputError(
                    f"The goal {quote(text)} is ambiguous. It could mean {readings}. Write one of those in its place, "
                    "or add a word such as 'flat' or '%'."
                )
            chosen += meanings
        if len(chosen) == 1:
            return chosen[0]
        return self._vocabulary.of_types(each for meaning in chosen for each in meaning.types)._replace(
            lines=tuple(dict.fromkeys(line for meaning in chosen for line in meaning.lines))
        )

    def _with_lone_number(self, text: str, name: str, meaning: Meaning, number: _Number) -> Clause:
        """Return the clause for a name with one number, which may be a value or a count."""
        if "total" in words_of(name) and meaning.lines:
            return self._total(meaning, number.value)
        num_groups = len({each.group for each in meaning.types})
        is_count = number.comes_first and not number.is_percent and number.value in range(1, num_groups + 1)
        is_one_stat = len(meaning.lines) == 1
        if is_count and (number.is_bare or not is_one_stat):
            return Count(meaning.name, meaning.types, int(number.value))

        modifiers = [modifier for modifier in self._catalog.all_modifiers if modifier.type in meaning.types]
        could_be_tier = number.is_bare and any(modifier.tier == number.value for modifier in modifiers)
        is_small = all(high <= _MAX_SMALL_VALUE for modifier in modifiers for _, high in modifier.ranges)
        if is_one_stat and (is_small or not could_be_tier):
            return self._total(meaning, number.value)
        if "/" in name.replace(" or ", "/") and not could_be_tier and meaning.lines:
            return Count(meaning.name, meaning.types, min_value=number.value)
        raise self._ambiguous_number_error(text, meaning, number.value)

    def _total(self, meaning: Meaning, value: float) -> Total:
        if len(meaning.lines) == 1:
            name = meaning.lines[0]
        else:
            name = f"#{'%' if '%' in meaning.lines[0] else ''} total {meaning.name}"
        if "#" not in name:
            raise InputError(f"The line {quote(name)} has no value to ask for. Leave the number out.")
        return Total(name, multipliers_of(meaning.lines, self._catalog), round(HUNDREDTHS * value))

    def _checked_count(self, text: str, clause: Count, meaning: Meaning) -> Count:
        if clause.needed > len({each.group for each in clause.types}):
            raise self._ambiguous_number_error(text, meaning, clause.needed)
        return clause

    def _ambiguous_number_error(self, text: str, meaning: Meaning, number: float) -> InputError:
        """Return an error that lists what `number` could mean, and how to ask for each meaning."""
        modifiers = [modifier for modifier in self._catalog.all_modifiers if modifier.type in meaning.types]
        num_groups = len({each.group for each in meaning.types})
        readings = []
        if meaning.lines and "#" in meaning.lines[0]:
            kind = "value" if len(meaning.lines) == 1 else "sum"
            readings.append(f"As a {kind}, write '{self._total(meaning, number)}'.")
        if len(meaning.lines) != 1:
            readings.append(f"As one modifier's value, write '{Count(meaning.name, meaning.types, min_value=number)}'.")
        if any(modifier.tier == number for modifier in modifiers):
            readings.append(f"As a tier, write '{Count(meaning.name, meaning.types, max_tier=int(number))}'.")
        if number in range(1, num_groups + 1):
            readings.append(f"As a count, write '{Count(meaning.name, meaning.types, int(number))}'.")
        else:
            readings.append(f"As a count it is unreachable, since an item holds at most {num_groups} such modifiers.")
        problem = f"In the goal {quote(text)}, the number {number:g} could be a value, a tier or a count."
        return InputError(" ".join([problem, *readings]))


def _split_at_plus(text: str) -> list[str]:
    """Split at each plus between two clauses. One before a number stays with that number, as in "+70 life"."""
    clauses = []
    start = 0
    for plus in re.finditer(r"\+", text):
        before = text[start : plus.start()]
        after = text[plus.end() :].partition(" and ")[0]
        names_before = re.search(r"[^\W\d]{2}", _COUNT.sub("", _TIER.sub("", before.casefold())).replace("adds", ""))
        names_after = re.match(r"[^+]*?[^\W\d]{2}", _TIER.sub("", after.casefold()))
        is_in_line = after.startswith("#") and before.rstrip().endswith(("/", "with", "have", "total"))
        if names_before and names_after and not is_in_line and not re.search(r"(^|\s)[\d.]+%?$", before):
            clauses.append(before)
            start = plus.start() if re.match(r"[\d#]", after) else plus.end()
    return [*clauses, text[start:]]
