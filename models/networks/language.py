"""Whether texts are in English, which decides between an English and a multilingual encoder."""

import re
from collections import Counter
from collections.abc import Sequence

_MOST_TEXTS, _MOST_LETTERS = 1_000, 300
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = "the and of to is it you that for with my this was have are not be on can how what"
#: Common words of other languages in the Latin script, which English texts seldom have.
_OTHERS = """
der das und ist nicht ich ein eine mit zu den von auf wie mein meine het een niet ik voor
le les des et est une je pas du pour que qui dans avec el los las y una por para con es del mi como
il di che non sono della um uma com nao os da och att det som inte jag og ikke jeg er til
yang dan tidak saya ini untuk dengan bir ve bu nie jest sie na ja ei ang ng mga ya wa kwa
"""
#: English has a few accents, as in café, and French or Spanish has about this share.
_FOREIGN_LETTERS = 0.02


def is_english(texts: Sequence[str | None]) -> bool:
    """Texts that show no language, such as lists of names, count as English."""
    some = texts[:: len(texts) // _MOST_TEXTS + 1]
    words = Counter(x for text in some if text for x in _WORD.findall(text[:_MOST_LETTERS].lower()))
    letters = "".join(words.elements())
    if sum(not x.isascii() for x in letters) > _FOREIGN_LETTERS * len(letters):
        return False
    english, others = (sum(words[x] for x in listed.split()) for listed in (_ENGLISH, _OTHERS))
    return others <= max(english / 3, words.total() / 50)
