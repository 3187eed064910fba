"""The authenticated caller, and the check of its role and models."""

from dataclasses import dataclass
from typing import Literal

from app.errors import Forbidden

Role = Literal["predict", "engage", "train", "admin"]
_RANKS = {"predict": 1, "engage": 2, "train": 3, "admin": 4}


@dataclass(frozen=True, slots=True)
class Token:
    model_id: str
    user: str | None
    #: The model's activity counter at minting. A later erasure of the user ends the token.
    activity: int
    expires_at: float
    #: The name of a rule that applies to each of its lists.
    rules: str | None = None


@dataclass(frozen=True, slots=True)
class Principal:
    key_id: str
    role: Role
    #: None for every model.
    models: frozenset[str] | None
    #: Set for a browser. `key_id` is then the key that minted it.
    token: Token | None = None
    requests_per_minute: int | None = None
    expires_at: float | None = None

    def require(self, role: Role, model: str | None, takes_tokens: bool) -> None:
        if self.token is not None:
            if not takes_tokens:
                raise Forbidden("token_not_allowed", "A token reaches only lists and feedback.")
        elif _RANKS[self.role] < _RANKS[role]:
            raise Forbidden(
                "role_too_low", f"This needs a key with the role {role}, and yours has {self.role}."
            )
        if model is not None and not self.reaches(model):
            raise Forbidden("model_not_allowed", f"This key is not for the model '{model}'.")

    def reaches(self, model: str) -> bool:
        return self.models is None or model in self.models
