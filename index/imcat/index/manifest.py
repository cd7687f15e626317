"""A model folder's manifest: what the model is, and the checksums of its files."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel

from imcat.core.errors import FormatError, ModelError

FORMAT = 5
FILE = "manifest.json"
_FILES_AT_ONCE = 4


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Agreement(BaseModel, frozen=True):
    """How often a listed item's leading intent is that of the tags that it shares with the user's likes."""

    rate: float | None = None
    chance: float | None = None
    """Both are None if the model has no tag clusters, or no listed item shares a tag."""
    follows_tags: bool = False
    """Whether the rate is far enough above chance for tags to be given as reasons."""


class Search(BaseModel, frozen=True):
    """How the model finds candidates."""

    index: str
    recall: float | None = None
    """The share of typical users' exact top 20s that it lists. None if it looks at every item."""


class Verdict(BaseModel, frozen=True):
    """How a candidate did against the live model, on likes that neither had learnt from."""

    passed: bool
    reason: str
    against: str | None = None
    users: int = 0
    live: dict[str, float] = {}
    candidate: dict[str, float] = {}


class Basis(BaseModel, frozen=True):
    """What the store was like when the settings were chosen and the ranker fitted."""

    likes: int
    terms: str
    """A digest of what decides which past interactions count."""
    warm_starts: int = 0
    """Since then."""


class Training(BaseModel, frozen=True):
    """How a model came about."""

    watermark: int
    """The revision of the store that it learnt from."""
    accepted: int = 0
    """How many interactions the store had taken by then."""
    parent: str | None = None
    """The model that it started from, if it was not learnt afresh."""
    basis: Basis | None = None
    verdict: Verdict | None = None
    settings: dict[str, bool | int | float | str]
    """With those that training chose for itself."""
    overrides: dict[str, bool | int | float | str]
    """Those of `settings` that the user chose, and that scheduled retraining keeps."""
    device: str
    rounds: int
    pretraining_rounds: int = 0
    """Those of `rounds` that a published model took before it had intents."""
    seconds: float
    validation: Literal["time", "random", "given"]
    """How likes were held out."""
    metrics: dict[str, int | float]
    """On those, before the final fit. Empty if there were too few to judge by."""
    curves: dict[str, list[tuple[int, float]]] = {}
    """For each run that was judged, its rounds and their held-out recall."""
    agreement: Agreement
    search: Search
    predecessors: list[tuple[AwareDatetime, int]] = []
    """When each recent model was replaced, and its watermark, oldest first."""

    @property
    def new_after(self) -> int:
        """An item that nobody has liked is new if it came after this revision."""
        return self.predecessors[0][1] if self.predecessors else self.watermark


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    created: AwareDatetime
    training: Training
    checksums: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.parse(folder.name, (folder / FILE).read_bytes() if (folder / FILE).is_file() else None)

    @classmethod
    def parse(cls, name: str, content: bytes | None) -> Self:
        if content is None:
            raise ModelError(f"the model {name} has no {FILE}")
        try:
            document = json.loads(content)
            # Not a `ModelError`, for which a schedule would train a replacement.
            if document["format"] > FORMAT:
                raise FormatError(f"the model {name}", document["format"], FORMAT)
            if document["format"] < FORMAT:
                raise ModelError(
                    f"the model {name} has format {document['format']}, from an older imcat; "
                    f"this one reads format {FORMAT}, which `imcat train` writes"
                )
            return cls.model_validate(document)
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"the model {name} has no readable {FILE}: {error}") from None

    def verify(self, folder: Path) -> None:
        def check(name: str) -> None:
            if not (folder / name).is_file() or checksum(folder / name) != self.checksums[name]:
                raise ModelError(f"the model {folder.name} is damaged: {name} is missing or has changed")

        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            list(pool.map(check, self.checksums))
