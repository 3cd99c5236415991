"""Each track's terms, and their TF-IDF weights."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from streamrec.toolkit import Array, Description, Findings, Labels, Saved, grown, kernel
from streamrec_plugins.cb.descriptors import sound_terms

# A term is its kind and its text, such as "tag jazz". A title's words count least.
KIND_WEIGHTS = {"tag": 1.0, "artist": 1.0, "album": 0.7, "word": 0.35, "sound": 0.5}
MAX_TAGS, MAX_WORDS = 30, 12

type Idf = tuple[Array, float]  # what `term_weight` needs

# `\w` leaves out marks, which carry the vowels of the Indic scripts and of Thai.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_UNSPACED = "\u3005\u3041-\u30fa\u30fc\u3400-\u9fff"  # Chinese and Japanese
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}(?:'?{_LETTER})+|[\uac00-\ud7a3])")


def words_of(title: str) -> list[str]:
    """Return the words of two letters or more, or of one Korean syllable. Where a script has no
    spaces, each pair of characters stands for a word."""
    words = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", title).replace("\u2019", "'")):
        words += [word] if word else [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
    return words


def terms_of(description: Description, findings: Findings | None) -> list[str]:
    album = (description.album or "").strip()
    texts: dict[str, Iterable[str]] = {
        "tag": (description.tags or ())[:MAX_TAGS],
        "artist": description.artists[:MAX_TAGS],
        "album": [" - ".join((*description.artists[:1], album))] if album else (),
        "word": words_of(description.title or "")[:MAX_WORDS],
        "sound": sound_terms(findings) if findings else (),
    }
    return [f"{kind} {text.strip()}" for kind in texts for text in texts[kind] if text.strip()]


class TermIndex(Saved):
    """A term's weight is its kind's, times log((2 + described tracks) / tracks with the term).

    The two logarithms are kept apart, so that a new track changes only its own terms.
    """

    saved = ("index", "factors", "described")

    def __init__(self) -> None:
        self.index = Labels()
        self.factors = np.zeros((0, 2), np.float32)  # the kind's weight, and log(tracks with it)
        self.described = 0  # tracks that have any term

    @property
    def idf(self) -> Idf:
        return self.factors, math.log(2 + self.described)

    def assign(self, terms_by_track: dict[int, list[str]]) -> None:
        index, tracks = self.index, np.array(list(terms_by_track), np.int32)
        before, known = index.of_track.gather(tracks)[0], len(index)
        self.described -= int(np.count_nonzero(index.of_track.lengths[tracks]))
        index.assign(terms_by_track)
        self.described += int(np.count_nonzero(index.of_track.lengths[tracks]))
        self.factors = grown(self.factors, len(index))
        self.factors[known:, 0] = [KIND_WEIGHTS[t.partition(" ")[0]] for t in index.names[known:]]
        touched = np.concatenate([before, index.of_track.gather(tracks)[0]])
        self.factors[touched, 1] = np.log(index.tracks.lengths[touched].clip(min=1))


@kernel
def term_weight(idf: Idf, term: int) -> float:
    factors, log_size = idf
    return float(factors[term, 0] * (log_size - factors[term, 1]))
