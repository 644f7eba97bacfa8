"""Near misses of a category's common values: one letter dropped, added, changed, or swapped with the next."""

import re
import string
from collections.abc import Iterator, Mapping, Sequence

_FEWEST_ROWS, _MOST_TARGETS = 10, 40  # of a value that others can be near misses of; and of such values
_LONGEST = 60  # characters
_RARER = 4  # a misspelling is at least so many times rarer than its value
_FEW_ROWS, _FEW_SHARE = 3, 0.01  # and has at most so many rows, or this share of all
# Letters in the word. Short words are often one letter apart by design: 'SVHC' and 'SVHD', 'http' and 'https'.
_SHORTEST_WORD, _SHORTEST_TO_CHANGE, _SHORTEST_TO_EXTEND = 3, 5, 6
_CROWDED = 0.3  # with this share of the common values close to another real one, the column holds codes
_CASE_CODE = re.compile(r"[a-z][A-Z](?![a-z]{2})")  # 'ShADadFf' is a code, and 'PayPal' a word
_WORD = re.compile(r"[^\W\d_]+")


def shared_start(text: str, other: str) -> int:
    """How many leading characters the two have in common."""
    return next(
        (at for at, (ours, theirs) in enumerate(zip(text, other, strict=False)) if ours != theirs),
        min(len(text), len(other)),
    )


def is_near_miss(text: str, target: str) -> bool:
    """Both are casefolded. Digits never count, as 'term_36' is no misspelling of 'term_60'."""
    if abs(len(text) - len(target)) > 1 or text == target or (text[:1] != target[:1] and text[-1:] != target[-1:]):
        return False
    at = shared_start(text, target)
    ours, theirs = text[at:], target[at:]
    word = next((word for word in _WORD.finditer(target) if word.start() <= at <= word.end()), None)
    if word is None or any(char.isdigit() for char in ours[:1] + theirs[:1]):
        return False
    letters = len(word[0])
    if ours == theirs[1:] or ours[1:] == theirs:
        is_at_an_end = at == 0 or at >= min(len(text), len(target))
        return letters >= (_SHORTEST_TO_EXTEND if is_at_an_end else _SHORTEST_WORD)
    if ours[1:] == theirs[1:]:
        return letters >= _SHORTEST_TO_CHANGE and at < word.end()
    return ours[1::-1] + ours[2:] == theirs and letters > _SHORTEST_WORD


class Speller:
    """Two texts that are one edit apart become equal when each loses at most one letter, so those forms index them."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._targets = targets
        self._lengths = {len(target.casefold()) + change for target in targets for change in (-1, 0, 1)}
        self._by_form: dict[str, list[int]] = {}
        for at, target in enumerate(targets):
            for form in _shortened(target.casefold()):
                self._by_form.setdefault(form, []).append(at)

    def meant_by(self, text: str) -> str | None:
        """The commonest target that the text is a near miss of."""
        folded = text.casefold()
        if len(folded) not in self._lengths:
            return None
        close = {at for form in self._by_form.keys() & _shortened(folded) for at in self._by_form[form]}
        targets = (self._targets[at] for at in sorted(close))
        return next((target for target in targets if is_near_miss(folded, target.casefold())), None)


def _shortened(text: str) -> list[str]:
    return [text, *[text[:at] + text[at + 1 :] for at, char in enumerate(text) if not char.isdigit()]]


def find_misspellings(counts: Mapping[str, int], vouched: set[str]) -> tuple[list[str], set[str]]:
    """From a column's values, commonest first: those that can be misspelt, and those that are misspellings."""
    common = [value for value in list(counts)[:_MOST_TARGETS] if counts[value] >= _FEWEST_ROWS]
    targets = [value for value in common if len(value) <= _LONGEST and _WORD.search(value)]
    if sum(_CASE_CODE.search(value) is not None for value in targets) > 1:
        return [], set()
    most_rows = max(_FEW_ROWS, _FEW_SHARE * sum(counts.values()))
    speller, wrong, crowded = Speller(targets), set(), set()
    for value, count in counts.items():
        if (target := speller.meant_by(value)) is None:
            continue
        if count <= min(most_rows, counts[target] / _RARER) and value not in vouched:
            wrong.add(value)
        elif counts[target] >= count and value not in vouched:
            crowded |= {target, value}
    if len(crowded) > 2 and len(crowded.intersection(targets)) > _CROWDED * len(targets):
        return [], set()
    return [target for target in targets if target not in wrong], wrong


def one_edit_from(text: str) -> Iterator[str]:
    """With the letters a to z, for a graph, which can only look texts up."""
    for at in range(len(text) + 1):
        before, after = text[:at], text[at:]
        yield before + after[1:]
        yield before + after[1::-1] + after[2:]
        for letter in string.ascii_uppercase if text.isupper() else string.ascii_lowercase:
            yield before + letter + after
            yield before + letter + after[1:]
