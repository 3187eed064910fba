"""The pretrained networks that a process can use.

Each is fetched once, converted, and stored under the digest of its bytes. A version holds only a
`Reference`, and all versions in a process share one loaded copy.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from threading import Lock
from typing import Any, Protocol, TypedDict
from weakref import WeakValueDictionary

from models.artifact import pack, unpack
from models.errors import CodedError, InputError, quote, quote_all
from models.networks.embedders import EMBEDDERS, Embedder, Kind

SETTINGS: dict[Kind, str] = {
    "text": "FITSERVE_TEXT_ENCODERS",
    "image": "FITSERVE_PRETRAINED_BASES",
}


class Reference(TypedDict):
    pretrained: str
    digest: str


class Store(Protocol):
    def find(self, name: str) -> str | None:
        """The digest of what was fetched under this name."""

    def read(self, digest: str) -> bytes: ...

    def save(self, name: str, digest: str, packed: bytes) -> None: ...


class MemoryStore:
    """For a process without a database."""

    def __init__(self) -> None:
        self._digests, self._packed = dict[str, str](), dict[str, bytes]()

    def find(self, name: str) -> str | None:
        return self._digests.get(name)

    def read(self, digest: str) -> bytes:
        return self._packed[digest]

    def save(self, name: str, digest: str, packed: bytes) -> None:
        self._digests[name], self._packed[digest] = digest, packed


def digest_of(packed: bytes) -> str:
    return sha256(packed).hexdigest()


def check_allowed(kind: Kind, name: str | None, allowed: Sequence[str]) -> None:
    """None stands for the default, which is any that is allowed."""
    if name is None and not allowed:
        detail = f"No pretrained network for {kind} is allowed. The operator lists them in"
        raise InputError("base_not_allowed", f"{detail} {SETTINGS[kind]}.")
    if name is not None and name not in allowed:
        detail = f"{quote(name)} is not in {SETTINGS[kind]}, which allows "
        detail += f"{quote_all(allowed) or 'none'}."
        hint = " For `conv`, a version is named as in 'model:3'." if kind == "image" else ""
        raise InputError("base_not_allowed", detail + hint)


@dataclass
class Library:
    store: Store = field(default_factory=MemoryStore)
    #: Names on the hub, or folders. The first is the default.
    allowed: Mapping[Kind, Sequence[str]] = field(default_factory=lambda: {"text": (), "image": ()})
    #: Those of a job.
    threads: int | None = None
    _loaded: WeakValueDictionary[str, Embedder] = field(default_factory=WeakValueDictionary)
    #: These stay loaded, as a job's next fit will want them again.
    _obtained: dict[str, Embedder] = field(default_factory=dict)
    _locks: defaultdict[str, Lock] = field(default_factory=lambda: defaultdict(Lock))

    def default(self, kind: Kind, is_english: bool = True) -> str:
        check_allowed(kind, None, names := self.allowed[kind])
        suited = (x for x in names if is_english or "multilingual" in x.lower())
        return next(suited, names[0])

    def obtain(self, kind: Kind, name: str) -> tuple[Embedder, Reference]:
        """For a fit. Only this may reach the hub."""
        check_allowed(kind, name, self.allowed[kind])
        with self._locks[name]:
            if name not in self._obtained:
                self._obtained[name] = self._stored(name) or self._fetch(kind, name)
        found = self._obtained[name]
        return found, Reference(pretrained=name, digest=found.digest)

    def end_job(self) -> None:
        """The next job in this process checks the stored copies again."""
        self._obtained.clear()

    def _stored(self, name: str) -> Embedder | None:
        """None also for a damaged copy, which a new fetch replaces."""
        try:
            return self.load(digest) if (digest := self.store.find(name)) else None
        except CodedError as error:
            if error.code != "stored_data_damaged":
                raise
            return None

    def _fetch(self, kind: Kind, name: str) -> Embedder:
        from models.networks.convert import convert

        packed = pack(convert(kind, name))
        try:
            embedder = self.load_packed(packed)
            embedder.vectors(None, ["A first text."] if kind == "text" else [])
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            detail = f"The network of {quote(name)} does not run: {quote(error)}."
            raise InputError("invalid_base", detail) from None
        self.store.save(name, embedder.digest, packed)
        return embedder

    def load(self, digest: str) -> Embedder:
        with self._locks[digest]:
            return self._loaded.get(digest) or self._build(digest, self.store.read(digest))

    def load_packed(self, packed: bytes) -> Embedder:
        """`load` finds it for as long as the result is held."""
        digest = digest_of(packed)
        return self._loaded.get(digest) or self._build(digest, packed)

    def _build(self, digest: str, packed: bytes) -> Embedder:
        state = unpack(packed)
        self._loaded[digest] = found = EMBEDDERS[state["kind"]](digest, state, self.threads)
        return found


#: One for the process. The service gives it its database and settings.
LIBRARY = Library()


def digests_in(state: Any) -> set[str]:
    """Of the networks that a version's state refers to."""

    def walk(value: Any) -> Iterator[str]:
        if isinstance(value, dict):
            if value.keys() == Reference.__required_keys__ and isinstance(value["digest"], str):
                yield value["digest"]
            for entry in value.values():
                yield from walk(entry)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for entry in value:
                yield from walk(entry)

    return set(walk([state["weights"], state.get("meanings")]))
