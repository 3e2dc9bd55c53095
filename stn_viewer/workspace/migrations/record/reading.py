"""Reads and reports. Each reader's nodules of a study become one read, and the first to be signed is the team's."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from stn_viewer.workspace.migrations.record.findings import Json, OldRecord
from stn_viewer.workspace.migrations.record.reports import convert
from stn_viewer.workspace.migrations.steps import create_table, link, reflected, required, rows_of

_OLD_TABLES = ("sendings", "addenda", "reports", "changes", "suggestions", "views", "reads", "nodules")
_LOBES = {"right_lobe": "right", "left_lobe": "left", "isthmus": "isthmus"}


def upgrade() -> None:
    old = OldRecord()
    conversion = _Conversion(old)
    with op.batch_alter_table("cases") as cases:
        cases.drop_constraint("fk_cases_read_id", type_="foreignkey")
        cases.add_column(sa.Column("finding", sa.Integer))
    for table in _OLD_TABLES:
        op.drop_table(table)
    _create_tables()
    conversion.run()
    with op.batch_alter_table("cases") as cases:
        cases.create_foreign_key("fk_cases_read_id", "reads", ["read_id"], ["id"])


def _create_tables() -> None:
    create_table(
        "reads",
        link("study_id", "studies"),
        link("second_reader_id", "readers", nullable=True),
        *required(sa.Integer, "revision"),
        *required(sa.JSON, "value"),
        *required(sa.Boolean, "locked"),
        indexed=["study_id"],
    )
    create_table(
        "changes",
        link("read_id", "reads"),
        link("reader_id", "readers"),
        *required(sa.Integer, "revision"),
        *required(sa.String, "kind", "label"),
        *required(sa.JSON, "before", "after"),
        indexed=["read_id", "reader_id"],
    )
    create_table(
        "biopsies",
        link("read_id", "reads"),
        *required(sa.Integer, "finding"),
        link("reader_id", "readers"),
        *required(sa.String, "result"),
        sa.Column("day", sa.Date),
        *required(sa.Boolean, "withdrawn"),
        indexed=["read_id"],
    )
    create_table(
        "suggestions",
        link("read_id", "reads"),
        *required(sa.String, "boxes", "model"),
        *required(sa.JSON, "body"),
        unique=["read_id", "boxes", "model"],
    )
    create_table(
        "reports",
        link("read_id", "reads"),
        *required(sa.Integer, "version", "revision"),
        link("reader_id", "readers"),
        *required(sa.String, "record", "document", "sha256"),
        sa.Column("due", sa.Date),
        unique=["read_id", "version"],
        indexed=["due"],
    )
    create_table(
        "sendings",
        link("report_id", "reports"),
        *required(sa.String, "destination", "last_error"),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        unique=["report_id", "destination"],
    )


def _grouped(table: str, column: str) -> dict[int, list[Any]]:
    groups = defaultdict(list)
    for row in rows_of(table):
        groups[getattr(row, column)].append(row)
    return groups


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _intact(report: Any) -> Json | None:
    """What was signed, if it is still what its hash says."""
    return json.loads(report.signed) if report and _hash(report.signed or "") == report.signed_sha256 else None


class _Conversion:
    def __init__(self, old: OldRecord) -> None:
        self._old = old
        self._readers = {row.id: row.name for row in rows_of("readers")}
        self._patients = {row.id: row for row in rows_of("patients")}
        self._changes, self._suggestions = _grouped("changes", "read_id"), _grouped("suggestions", "read_id")
        self._addenda, self._sendings = _grouped("addenda", "report_id"), _grouped("sendings", "report_id")
        self._tables: dict[str, sa.Table] = {}
        # By study and reader. The blank nodule that a study used to open with is left behind.
        self._reads: dict[tuple[int, int], list[Any]] = {key: [] for key in old.reports}
        for read in old.reads.values():
            snapshot = old.snapshot(read)
            if read.revision or snapshot["transverse"] or snapshot["longitudinal"]:
                self._reads.setdefault((old.nodules[read.nodule_id].study_id, read.reader_id), []).append(read)
        for study_id, reader_id in sorted(self._reads, key=self._precedence):
            old.shared.setdefault(study_id, reader_id)

    def run(self) -> None:
        for (study_id, reader_id), reads in self._reads.items():
            self._convert(study_id, reader_id, reads)

    def _precedence(self, key: tuple[int, int]) -> tuple[int, str, int]:
        """The first to sign, or else whoever has done the most."""
        report = self._old.reports.get(key)
        if report and report.signed_sha256:
            return 0, (_intact(report) or {}).get("signed_at", ""), report.id
        return 1, "", -sum(read.revision for read in self._reads[key])

    def _table(self, name: str) -> sa.Table:
        if name not in self._tables:
            self._tables[name] = reflected(name)
        return self._tables[name]

    def _insert(self, table: str, **values: Any) -> int:
        target = self._table(table)
        return op.get_bind().execute(target.insert().values(**values).returning(target.c.id)).scalar_one()

    def _convert(self, study_id: int, reader_id: int, reads: list[Any]) -> None:
        old, report = self._old, self._old.reports.get((study_id, reader_id))
        is_shared, is_signed = old.shared[study_id] == reader_id, bool(report and report.signed_sha256)
        started = report.created_at if report else reads[0].created_at
        log, value = self._log(reads, report)
        read_id = self._insert(
            "reads",
            study_id=study_id,
            second_reader_id=None if is_shared else reader_id,
            revision=len(log),
            value=value,
            locked=is_signed,
            created_at=started,
        )
        for revision, change in enumerate(log, 1):
            self._insert("changes", read_id=read_id, reader_id=reader_id, revision=revision, kind="edit", **change)
        suggestions = {(each.boxes, each.model): each for read in reads for each in self._suggestions[read.id]}
        for each in suggestions.values():
            fields = {name: getattr(each, name) for name in ("boxes", "model", "body", "created_at")}
            self._insert("suggestions", read_id=read_id, **fields)
        cases, studies = self._table("cases"), self._table("studies")
        for read in reads:
            op.execute(cases.update().filter_by(read_id=read.id, finding=None).values(read_id=read_id, finding=read.id))
            for result in old.biopsies(read.nodule_id):
                fields = {"finding": read.id, "result": result, "withdrawn": False, "created_at": read.updated_at}
                self._insert("biopsies", read_id=read_id, reader_id=reader_id, **fields)
        if report and is_signed:
            self._versions(report, read_id, len(log), value, reads)
        if is_shared and report:
            status = "in progress" if not is_signed else "amended" if self._addenda[report.id] else "signed"
            op.execute(studies.update().filter_by(id=study_id).values(status=status))

    def _log(self, reads: list[Any], report: Any) -> tuple[list[Json], Json]:
        """The nodules' logs as one, in order of time, and the value that it ends at. A finding's key is its old id."""
        steps = []
        for read in reads:
            changes, last = self._changes[read.id], self._old.snapshot(read)
            steps.append((read.created_at, read, "add", changes[0].before if changes else last))
            for each in changes:
                label = f"{each.kind} {each.label}" if each.kind in ("undo", "redo") else each.label
                steps.append((each.created_at, read, label, each.after))
        value: Json = {"findings": {}, "calibrations": [], "neck": {}}
        log, calibrations_of = [], dict[int, list[Json]]()

        def record(at: datetime, label: str, after: Json) -> None:
            before = {name: value[name] for name in after} | {
                "findings": {key: value["findings"].get(key) for key in after["findings"]}
            }
            findings = {key: each for key, each in (value["findings"] | after["findings"]).items() if each}
            value.update(after, findings=findings)
            log.append({"label": label, "before": before, "after": after, "created_at": at})

        for at, read, label, snapshot in sorted(steps, key=lambda step: step[0]):
            after: Json = {"findings": {str(read.id): self._old.finding(read.nodule_id, snapshot)}}
            if calibrations_of.get(read.id, []) != snapshot["calibrations"]:
                # An image now has one scale: the one that was set last.
                calibrations_of.pop(read.id, None)
                calibrations_of[read.id] = snapshot["calibrations"]
                by_image = {each["image_id"]: each for own in calibrations_of.values() for each in own}
                after["calibrations"] = list(by_image.values())
            record(at, label, after)
        # The rows have the last word, so that one which differed from its log still does.
        ends = {str(read.id): self._old.finding(read.nodule_id, self._old.snapshot(read)) for read in reads}
        if report and any(report.notes.values()):
            record(report.created_at, "notes", notes := self._notes(report, max(map(int, ends), default=0)))
            ends |= notes["findings"]
        return log, value | {"findings": {key: each for key, each in ends.items() if each}}

    @staticmethod
    def _notes(report: Any, last_key: int) -> Json:
        lobes = {}
        for key, (name, location) in enumerate(_LOBES.items(), last_key + 1):
            if sizes := report.notes.get(name):
                axes = ("largest",) if len(sizes) == 1 else ("width", "depth", "length")
                typed = [{"axis": a, "size": size, "source": "typed"} for a, size in zip(axes, sizes, strict=False)]
                lobes[str(key)] = {"lesion": location, "kind": "lobe", "location": location, "sizes": typed}
        texts = {name: text for name in ("gland", "lymph_nodes") if (text := report.notes.get(name))}
        return {"findings": lobes, "neck": {"notes": texts}}

    def _versions(self, report: Any, read_id: int, revision: int, value: Json, reads: list[Any]) -> None:
        """One for the signature, and one more for each addendum."""
        rows, signed = self._addenda[report.id], _intact(report)
        common = {"read_id": read_id, "revision": revision}
        if signed is None or any(_hash(each.text) != each.sha256 for each in rows):
            # It keeps what is there and gets no hash, so that it goes on failing its check.
            damaged = {"record": report.signed or "", "document": "\n\n".join(each.text for each in rows), "sha256": ""}
            self._insert(
                "reports", version=1, reader_id=report.reader_id, created_at=report.created_at, **damaged, **common
            )
            return
        addenda = [(self._readers[each.reader_id], _aware(each.created_at), each.text) for each in rows]
        study = self._old.studies[report.study_id]
        patient = self._patients[study.patient_id]
        identity = {"patient_id": patient.identifier, "issuer": patient.issuer, "name": patient.name}
        identity |= {"birth_date": patient.birth_date, "study_uid": study.uid, "study_date": study.study_date}
        by_number = {self._old.nodules[read.nodule_id].number: value["findings"].get(str(read.id)) for read in reads}
        uids = defaultdict(str, {number: finding["lesion"] for number, finding in by_number.items() if finding})
        for count, document in enumerate(convert(report.signed, report.signed_sha256, addenda, identity, uids)):
            version = json.loads(document)
            record = json.dumps(
                {name: version[name] for name in ("signer", "signed_at", "identity", "image_hashes")}
                | {"read": value, "addenda": [text for _, _, text in addenda[:count]], "as_released": report.signed}
            )
            made = {
                "reader_id": rows[count - 1].reader_id if count else report.reader_id,
                "created_at": datetime.fromisoformat(version["signed_at"]).astimezone(UTC),
            }
            digest = _hash(record + document)
            due = min((date.fromisoformat(each["due"]) for each in version["lesions"] if each["due"]), default=None)
            stored = {"record": record, "document": document, "sha256": digest, "due": due}
            version_id = self._insert("reports", version=count + 1, **stored, **made, **common)
            details = {"report": version_id, "sha256": digest}
            action = "amended" if count else "signed"
            self._insert("events", action=action, study_id=report.study_id, details=details, **made)
            for each in self._sendings[report.id]:
                if each.addenda == count:
                    sending = {name: getattr(each, name) for name in ("last_error", "sent_at", "created_at")}
                    self._insert("sendings", report_id=version_id, destination="pacs", **sending)
