"""Take a schedule's uploads into its history one by one, and hold back the broken ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.retraining.checks import check_content, check_size
from models.retraining.column_checks import check_columns
from models.retraining.columns import Roles, conform, profiled, renamed, row_digests
from models.retraining.findings import NEVER_ACCEPTED, RETIRES_HISTORY, Finding
from models.retraining.history import RETIRED, History, Merge
from models.retraining.overlap import pair, repeat_chance
from models.retraining.target_checks import Scorer
from models.retraining.uploads import Upload
from models.tables.table import Table

#: So many uploads in a row with one finding show a lasting change.
CONFIRMING_UPLOADS = 3
#: One that retires the history needs this share of its rows too, so that a bad weekend cannot.
_CONFIRMING_SHARE = 0.1


@dataclass
class Intake:
    history: History
    roles: Roles
    #: Oldest first.
    uploads: list[Upload]
    read: Callable[[Upload], History]
    score: Scorer | None = None
    #: Raises `InputError` for a table on which the model cannot be trained.
    validate: Callable[[Table], object] = lambda _: None
    keeps_history: bool = True
    #: Whether outcomes have shown that the live version is no longer right.
    has_decayed: bool = False
    #: The uploads whose state was changed.
    judged: dict[str, Upload] = field(default_factory=dict)

    def run(self) -> History:
        for upload in self.uploads:
            if not upload.is_waiting:
                continue
            self.judged[upload.id] = upload
            try:
                self._judge(upload)
            except InputError as error:
                upload.state, upload.cause, upload.detail = "held_back", "unusable/", error.detail
        return self.history

    def _merge(self, upload: Upload, history: History) -> tuple[Merge, list[str]]:
        """Also returns the needed columns that the upload lacks."""
        rows = self.read(upload)
        rows = replace(rows, table=renamed(rows.table, history.table.frame.columns))
        absent = [x for x in self.roles.needed if x not in rows.table.frame]
        merge = Merge(history, rows, self.roles, upload.log_key)
        unsound = self._still_broken_rows(merge) if upload.state == "new" else np.arange(0)
        # A file with nothing else in it is judged as it is, and held back again.
        if len(unsound) and (upload.log_key or len(unsound) < len(merge.fresh)):
            rows = rows.take(np.delete(np.arange(len(rows.table)), unsound))
            deleted, merge = merge.deleted, Merge(history, rows, self.roles, upload.log_key)
            # The old rows that these would have replaced stay.
            merge.deleted = np.intersect1d(merge.deleted, deleted)
        return merge, [] if upload.log_key else absent

    def _still_broken_rows(self, merge: Merge) -> Array:
        """The rows that were held back and have come again unmended."""
        found = [np.arange(0)]
        for held in self.uploads:
            if held.state != "held_back" or not (held.digests and held.columns):
                continue
            if not set(held.columns) <= set(merge.new.frame.columns):
                continue
            known = np.frombuffer(held.digests, np.uint64)
            again = pair(known, row_digests(merge.new.take(merge.fresh), held.columns))[1]
            is_whole = len(again) >= 0.99 * len(known)
            if held.log_key or (is_whole and (merge.same.any() or repeat_chance(known) < 0.5)):
                found.append(merge.fresh[again])
        return np.unique(np.concatenate(found))

    def _judge(self, upload: Upload) -> None:
        merge, absent = self._merge(upload, self.history)
        if upload.log_key and merge.is_empty and upload.state == "new":
            del self.judged[upload.id]
            return
        if upload.state != "new":
            self._take(upload, merge)
            return
        lacks = _lacking(absent)
        if not set(absent).isdisjoint([*self.roles.targets, *self.roles.ids]):
            lacks = [replace(lacks[0], fault="unusable")]
        taken = [
            (x.rows, x.added)
            for x in self.uploads
            if x.state == "taken" and x.rows and not x.log_key
        ]
        sizes = () if upload.log_key else check_size(merge, taken)
        expects_change = self.has_decayed or upload.log_key is not None
        findings = chain(lacks, check_content(merge, self.score, expects_change), sizes)
        if (finding := next(findings, None)) is None:
            self._take(upload, merge)
            return
        upload.state, upload.cause, upload.detail = "held_back", finding.cause, finding.detail
        upload.rows, upload.added = len(merge.new), int(merge.added.sum())
        if finding.is_about_rows:
            upload.columns = [*self.roles.needed, *filter(None, [upload.log_key])]
            rows = np.flatnonzero(merge.changed) if finding.is_of_corrections else merge.fresh
            upload.digests = row_digests(merge.new.take(rows), upload.columns).tobytes()
        if confirming := self._confirming(upload, finding):
            for number, each in enumerate(confirming):
                each.state, self.judged[each.id] = "accepted", each
                retires = finding.fault in RETIRES_HISTORY and not number
                self._take(each, self._merge(each, self.history)[0], retires)

    def _confirming(self, last: Upload, finding: Finding) -> list[Upload]:
        """The uploads up to `last` that show a lasting change, if they do."""
        streak: list[Upload] = []
        for upload in self.uploads[: self.uploads.index(last) + 1]:
            if bool(upload.log_key) == bool(last.log_key):
                alike = upload.state == "held_back" and upload.cause == finding.cause
                streak = [*streak, upload] if alike else []
        # The same file once more confirms nothing.
        distinct = {x.digests or x.rows: x.added for x in streak if x.added}
        if finding.fault in NEVER_ACCEPTED or len(distinct) < CONFIRMING_UPLOADS:
            return []
        enough = sum(distinct.values()) >= _CONFIRMING_SHARE * len(self.history.current().table)
        return streak if enough or finding.fault not in RETIRES_HISTORY else []

    def _take(self, upload: Upload, merge: Merge, retires: bool = False) -> None:
        if retires and len(merge.fresh):
            merge.history = replace(merge.history, arrivals=np.full(len(merge.old), RETIRED))
        is_alone = upload.state == "replacing" or not self.keeps_history
        history = merge.alone() if is_alone else merge.result()
        trained = history.current().table
        self.validate(profiled(trained.frame, trained.profile.columns))
        self.history, upload.state, upload.rows = history, "taken", len(merge.new)
        upload.added, upload.replaced = int(merge.added.sum()), int(merge.changed.sum())
        upload.removed, upload.cause = len(merge.old) + upload.added - len(history.table), None
        upload.detail = upload.digests = upload.columns = None


def judge_attributes(
    upload: Upload, uploads: list[Upload], old: Table, new: Table, id_column: str
) -> None:
    """Sets the state of an upload that is to replace a recommender's catalog or its users."""
    findings: list[Finding] = []
    new, upload.rows = renamed(new, old.frame.columns), len(new)
    if id_column not in new.frame or new.frame[id_column].drop_nulls().is_duplicated().any():
        findings.append(Finding("unusable", f"It needs one row for each {quote(id_column)}."))
    elif upload.state == "new":
        findings += _lacking([x for x in old.frame.columns if x not in new.frame])
        if 2 * len(new) < len(old):
            findings.append(Finding("shrunken", f"It has {len(new):,} rows after {len(old):,}."))
        roles = Roles(tuple(x for x in old.frame.columns if x in new.frame))
        try:
            findings += check_columns(*conform(old, new, roles), roles, may_be_blank=False)
        except InputError as error:
            findings.append(Finding("unusable", error.detail))
    upload.state, upload.cause, upload.detail = "taken", None, None
    if findings:
        causes = [x.cause for x in uploads if x.id < upload.id][1 - CONFIRMING_UPLOADS :]
        lasts = causes == [findings[0].cause] * (CONFIRMING_UPLOADS - 1)
        if findings[0].fault in NEVER_ACCEPTED or not lasts:
            upload.state, upload.cause = "held_back", findings[0].cause
            upload.detail = findings[0].detail


def _lacking(absent: list[str]) -> list[Finding]:
    return [Finding("blank", f"It lacks the column(s) {quote_all(absent)}.", x) for x in absent[:1]]
