"""The words that a message keeps coming back to, in any language that parts its words."""

import re
from collections import Counter
from heapq import nlargest

from threadgate_contracts.phrases import COMMON, folded, stem
from threadgate_contracts.redaction import is_secret_in
from threadgate_contracts.sentences import count_topic_words

# With no part of a link, a path, an address or a key.
_WORD = re.compile(r"\b(?<![\\/@%+-])[^\W\d_\u0e00-\U0002ffff][\w-]{3,22}+(?![\w@/+-])")
# Topics come early, and wishes about style and format late. A word this far on counts half.
_HALF_WORTH = 60
_MIN_WORTH = 8


def missed_terms(title: str, text: str, room: int) -> str:
    """One or two that `title` lacks, if they outweigh its own. Long words and names weigh most."""
    words = _WORD.findall(text)
    # The forms of a word start alike.
    keys = [word[:6].lower().rstrip("sаеиоуыьюяй") for word in words]
    shown, own, missed = folded(title), [], []
    counts = Counter(keys)
    for key in [key for key, count in counts.items() if count > 1 or key in shown]:
        word = words[place := keys.index(key)]
        if stem(word.lower()) in COMMON:
            continue
        worth = (min(len(word), 10) - 2) * min(counts[key], 5) / (1 + place / _HALF_WORTH)
        worth *= 1 if word.islower() else 1.5
        if key in shown:
            own.append(worth)
        elif worth >= _MIN_WORTH and len(word) <= room:
            missed.append((worth, word))
    missed = nlargest(2, missed)
    # The more a title names, the less readily it gives up its end.
    weight = 2 * sum(worth for worth, _ in missed)
    if not missed or sum(nlargest(2, own)) * count_topic_words(title) >= weight:
        return ""
    terms = [word for _, word in missed if not is_secret_in(word, text)]
    return ", ".join(terms[: 2 if len(", ".join(terms)) <= room else 1])
