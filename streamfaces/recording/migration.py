"""Reading a version 1 recording as one of version 2. Only this module knows the old names.

The frames, results, model and edits carry over. The engine's state does not, since version 1 stored it as the Python
objects of its time. Nor did version 1 store the faces of a learning step, so its replay chooses those anew.
"""

from streamfaces.model.storage.migration import derived_id, model_from_version_1
from streamfaces.recording.layout import ChangeRecord, EditedPerson, GalleryRecord, ModelRecord
from streamfaces.system.arrays import Arrays, json_value, under, within


def start_from_version_1(old: Arrays) -> Arrays:
    return under("model", model_from_version_1(within(old, "model")))


def changes_from_version_1(old: Arrays) -> tuple[list[ChangeRecord], Arrays]:
    """`old` holds the arrays of one frame. The new ones are laid out for the records that are returned."""
    edit = within(old, "edit")
    if not edit:
        return [], {}
    if "people" not in edit:
        return [ModelRecord()], under("changes/0", start_from_version_1(edit))
    people = [_person(item) for item in json_value(edit["people"], list[int | tuple[str, list[int]]])]
    return [GalleryRecord(people)], under("changes/0", within(edit, "added"))


def _person(item: int | tuple[str, list[int]]) -> int | EditedPerson:
    if isinstance(item, int):
        return item
    name, samples = item
    return EditedPerson(derived_id(name, b""), name, (), samples)
