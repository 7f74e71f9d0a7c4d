"""The orbs that players quote prices in, and the words that they use for them."""

import re
import unicodedata

EXALTED, DIVINE, CHAOS = "Exalted Orb", "Divine Orb", "Chaos Orb"

_SHORT_NAMES = {
    EXALTED: ("exalted", "exalt", "exa", "ex", "e"),
    DIVINE: ("divine", "div", "d"),
    CHAOS: ("chaos", "c"),
    "Regal Orb": ("regal",),
    "Vaal Orb": ("vaal",),
    "Orb of Alchemy": ("alchemy", "alch"),
    "Orb of Annulment": ("annulment", "annul"),
    "Orb of Augmentation": ("augmentation", "augment", "aug"),
    "Orb of Transmutation": ("transmutation", "transmute"),
    "Orb of Chance": ("chance",),
    "Mirror of Kalandra": ("mirror",),
}
CURRENCIES = tuple(_SHORT_NAMES)

_FULL_WORD = {short + ending: names[0] for names in _SHORT_NAMES.values() for short in names for ending in ("", "s")}
_FILLER = frozenset({"of", "the", "orb", "orbs", "kalandra"})


def words_in(text: str) -> list[str]:
    """The words and numbers in lower case. "chaosValue" and "price_div" are two words each."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return re.findall(r"[^\W_]+", spaced.casefold())


def loose_key(name: str) -> frozenset[str]:
    """What "Greater Orb of Annulment" and "greater annuls" have in common."""
    return frozenset(_FULL_WORD.get(word, word) for word in words_in(name)) - _FILLER


_BY_KEY = {loose_key(name): name for name in CURRENCIES}


def currency_named(text: str) -> str | None:
    """The currency that a text such as "div" or "in Divine Orbs" names, if that is all that it says."""
    return _BY_KEY.get(loose_key(text) - {"in"})
