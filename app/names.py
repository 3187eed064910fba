"""The forms of the names and ids that users send."""

from typing import Annotated

from pydantic import Field

NAME_PATTERN = r"^[A-Za-z0-9_-]{1,100}$"
#: A model's name, or the id of a dataset, a job or a key.
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
#: Never all digits, so that `?version=` can take a number or an alias.
AliasName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,99}$")]
VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]
#: Free text without control characters: Postgres stores no NUL.
Title = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,200}$")]
LIVE = "live"
#: The number under which a recommender is served until its first version.
NO_VERSION = 0
