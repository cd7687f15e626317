"""A column is written in one way throughout. Its values say which."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

_VOTERS = 300


class OneSpelling[T]:
    """The spelling that reads most of the first values. A tie is settled only once it matters.

    `stretches` gives the whole column again. `settle` is for a value that even this leaves open: it gives the
    spelling to take, or raises DoubtError.
    """

    def __init__(
        self,
        spellings: Mapping[str, Callable[[str], T]],
        first: Iterable[str],
        stretches: Callable[[], Iterator[Sequence[str]]],
        settle: Callable[[str, list[str]], str],
    ) -> None:
        self.spellings, self._stretches, self._settle = dict(spellings), stretches, settle
        voters = list(islice(filter(None, dict.fromkeys(first)), _VOTERS))
        self.share = self._vote(voters) / max(len(voters), 1)
        """Of those first values, how many are of this kind at all."""

    @property
    def name(self) -> str:
        return next(iter(self.spellings))

    def reader(self) -> Callable[[str], T]:
        """The quickest that does as `read`."""
        return self.spellings[self.name] if len(self.spellings) == 1 else self.read

    def read(self, text: str) -> T:
        if len(self.spellings) == 1:
            return self.spellings[self.name](text)
        if not (found := self._readings(text)):
            raise ValueError
        if len(set(found.values())) == 1:
            self.spellings = {name: self.spellings[name] for name in found}
            return found[self.name]
        for stretch in self._stretches():
            self._vote(set(stretch))
            if len(self.spellings) == 1:
                return self.read(text)
        name = self._settle(text, list(found))
        self.spellings = {name: self.spellings[name]}
        return found[name]

    def _readings(self, text: str) -> dict[str, T]:
        found = {}
        for name, read in self.spellings.items():
            with suppress(ValueError, OverflowError):
                found[name] = read(text)
        return found

    def _vote(self, texts: Iterable[str]) -> int:
        votes = Counter(name for text in texts for name in self._readings(text))
        most = max(votes.values(), default=0)
        self.spellings = {name: read for name, read in self.spellings.items() if votes[name] == most}
        return most
