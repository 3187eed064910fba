"""A dataset records how its file was read, and which rows were left out."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

#: Schema 0001 has these counts only in the words of its warnings.
_SKIPPED = re.compile(r"(\d+) (title|empty|unreadable) (?:row|image)\(s\)")


def upgrade() -> None:
    op.add_column("datasets", sa.Column("reading", sa.JSON(), nullable=False, server_default="{}"))
    datasets = sa.table(
        "datasets", sa.column("id"), sa.column("warnings", sa.JSON), sa.column("reading", sa.JSON)
    )
    connection = op.get_bind()
    for row in connection.execute(sa.select(datasets.c.id, datasets.c.warnings)).all():
        found = filter(None, map(_SKIPPED.match, row.warnings))
        if skipped := [{"reason": x[2], "count": int(x[1])} for x in found]:
            update = datasets.update().where(datasets.c.id == row.id)
            connection.execute(update.values(reading={"skipped": skipped}))
