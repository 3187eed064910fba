"""The prediction log, and shadow versions."""

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    pass
