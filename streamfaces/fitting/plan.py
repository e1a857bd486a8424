"""Which parts of a fit's inputs are new to the model, so that no face counts twice."""

from collections.abc import Sequence
from copy import replace
from pathlib import Path

from streamfaces.errors import SourceError
from streamfaces.fitting.fingerprints import digest_of, file_digest, path_id_of
from streamfaces.fitting.inputs import DatasetInput, FileInput, Input
from streamfaces.fitting.rows import Counts
from streamfaces.model.basis import Basis
from streamfaces.model.manifest import FitManifest, LearnedRows, packed, unpacked
from streamfaces.system.files import printable
from streamfaces.system.log import log


def plan_for(inputs: Sequence[Input], basis: Basis, passes: int) -> Plan:
    """Further passes learn the basis anew, if the inputs hold all that it knows."""
    manifest = basis.manifest or FitManifest()
    plan = Plan(inputs, manifest)
    if passes == 1 or not basis.space.weight or (not plan.pending and passes <= manifest.passes):
        return plan
    if plan.names_all_earlier_inputs and manifest.faces == basis.space.weight:
        return Plan(inputs, FitManifest(), anew=True)
    log.info("The model knows other faces too, so further passes refine only what the new inputs add.")
    return plan


class Plan:
    """`pending` holds what is left to learn of each input, given that the manifest's part is done."""

    def __init__(self, inputs: Sequence[Input], manifest: FitManifest, anew: bool = False) -> None:
        self.anew = anew  # the basis is replaced, and not continued
        self._earlier_files = unpacked(manifest.packed_files)
        self.manifest = manifest
        self.datasets: dict[str, DatasetInput] = {}
        self.files: dict[str, str] = {}
        self.pending: list[Input] = []
        self.finished: list[Input] = []
        self._met = set[str]()  # path ids and contents of the manifest that the inputs include
        self._contents = set(self._earlier_files.values())
        self._checksums_before: dict[str, int] = {}
        for source in inputs:
            rest = self._add_dataset(source) if isinstance(source, DatasetInput) else self._add_files(source)
            if rest:
                self.pending.append(rest)
            else:
                self.finished.append(source)

    @property
    def names_all_earlier_inputs(self) -> bool:
        return self._met >= {*self.manifest.datasets, *self._earlier_files.values()}

    @property
    def identity(self) -> str:
        ranges = [(source.start, source.length, getattr(source, "path_id", None)) for source in self.pending]
        return digest_of([ranges, self.files])

    def tell(self) -> None:
        for source in self.finished:
            log.info("%s was fitted already, and is not counted again.", source.name)
        for source in self.pending:
            if done := len(source.all_paths) - len(source.paths) if isinstance(source, FileInput) else source.start:
                log.info("%s: %s of its pictures were fitted already, and are left out.", source.name, f"{done:,}")

    def labelled(self, source: DatasetInput, labels: str) -> bool:
        entry = self.manifest.datasets.get(source.path_id)
        return entry is not None and (entry.stat_id, entry.labels) == (source.stat_id, digest_of(labels))

    def entered(self, counts: Counts, labels: str | None) -> FitManifest:
        """The manifest once the pending inputs are learned."""
        datasets = dict(self.manifest.datasets)
        for path_id, source in self.datasets.items():
            checksum = (self._checksums_before[path_id] + counts.checksums.get(path_id, 0)) % 2**64
            old = datasets.get(path_id)
            enrolled = digest_of(labels) if labels else old.labels if old and old.stat_id == source.stat_id else ""
            datasets[path_id] = LearnedRows(source.length, checksum, source.first_rows, source.stat_id, enrolled)
        unread = set(counts.unread)
        files = self._earlier_files | {
            path_id: content for path_id, content in self.files.items() if path_id not in unread
        }
        return replace(
            self.manifest, datasets=datasets, packed_files=packed(files), faces=self.manifest.faces + counts.faces
        )

    def _add_dataset(self, source: DatasetInput) -> DatasetInput | None:
        """The rows that follow those which the manifest, or an earlier input, holds under any name."""
        if source.path_id in self.datasets:
            return None
        start, before = 0, 0  # the first new row, and the checksum of those before it
        for path_id, entry in self.manifest.datasets.items():
            if path_id != source.path_id and entry.first_rows != source.first_rows:
                continue
            untouched = (path_id, entry.stat_id) == (source.path_id, source.stat_id)
            if untouched or (entry.rows <= source.length and source.checksum(0, entry.rows) == entry.checksum):
                self._met.add(path_id)
                start, before = max((start, before), (entry.rows, entry.checksum))
            elif path_id == source.path_id:
                raise _changed(source.name)
        for other in self.datasets.values():
            begins_alike = other.first_rows == source.first_rows and start < other.length <= source.length
            if begins_alike and other.checksum(0, other.length) == source.checksum(0, other.length):
                start, before = other.length, other.checksum(0, other.length)
        self.datasets[source.path_id] = source
        self._checksums_before[source.path_id] = before
        return source.from_row(start) if start < source.length else None

    def _add_files(self, source: Input) -> FileInput | None:
        assert isinstance(source, FileInput)
        new, contents = list[Path](), set[str]()
        for path in source.all_paths:
            path_id = path_id_of(path)
            try:
                content = file_digest(path)
            except SourceError:
                content = path_id  # reading it as a picture reports the cause
            if self._earlier_files.get(path_id, content) != content:
                raise _changed(printable(path))
            self._met.add(content)
            if content not in self._contents and path_id not in self.files:
                new.append(path)
                contents.add(content)
                self.files[path_id] = content
        self._contents |= contents
        return source.only(new) if new else None


def _changed(name: str) -> SourceError:
    return SourceError(
        f"{name} has changed since this model was fitted on it, so its faces could count twice. "
        "Fit a new model, or give the file another name if all its faces are new."
    )
