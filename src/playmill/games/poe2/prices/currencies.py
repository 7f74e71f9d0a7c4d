"""The orbs that players quote prices in, and the words that they use for them."""

import re
import unicodedata

EXALTED = "Exalted Orb"
DIVINE = "Divine Orb"
CHAOS = "Chaos Orb"

# The first word of each is the one in the currency's full name.
_WORDS_BY_CURRENCY = {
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
CURRENCIES = tuple(_WORDS_BY_CURRENCY)

_FULL_WORDS = {
    word + plural: words[0] for words in _WORDS_BY_CURRENCY.values() for word in words for plural in ("", "s")
}
_FILLER_WORDS = frozenset({"of", "the", "orb", "orbs", "kalandra"})


def words_in(text: str) -> list[str]:
    """Return the text's words and numbers in lower case. "chaosValue" and "price_div" are two words each."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return re.findall(r"[^\W_]+", spaced.casefold())


def loose_key(name: str) -> frozenset[str]:
    """Return a name's significant words in full, so that "greater annuls" equals "Greater Orb of Annulment"."""
    return frozenset(_FULL_WORDS.get(word, word) for word in words_in(name)) - _FILLER_WORDS


_CURRENCY_BY_KEY = {loose_key(name): name for name in CURRENCIES}


def currency_named(text: str) -> str | None:
    """Return the currency that a text such as "div" or "in Divine Orbs" names, or None if it says anything else."""
    return _CURRENCY_BY_KEY.get(loose_key(text) - {"in"})
