"""Erasures become a log, and they and the links to users' columns record their key's reach.

Nothing tells which key made the earlier ones, or when. So they keep their effect on every model
and on every upload.
"""

import re
from datetime import UTC, datetime
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("dataset_users", sa.Column("reach", sa.JSON()))
    earlier = op.get_bind().execute(sa.text('SELECT model, "user", number FROM erasures')).all()
    op.drop_table("erasures")
    erasures = op.create_table(
        "erasures",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("reach", sa.JSON()),
        sa.Column("row_hashes", sa.JSON()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_erasures"),
    )
    op.create_index("ix_erasures_model_number", "erasures", ["model", "number"])
    rows = [
        {
            # The same in every copy of the database, and before any id that is made from a time.
            "id": "00" + sha256(f"{model}/{user}/{number}".encode()).hexdigest()[:26],
            "model": model,
            # Ids now match without zero decimals: 7.0 is 7.
            "user": re.sub(r"^(-?[0-9]+)\.0{1,18}$", r"\1", user),
            "number": number,
            "created_at": datetime.now(UTC).replace(tzinfo=None),
        }
        for model, user, number in earlier
    ]
    op.bulk_insert(erasures, rows)
