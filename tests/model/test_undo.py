import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from streamfaces.errors import StreamfacesError
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.undo import Undo

GALLERY = Gallery((Person("A", (b"1", b"2")), Person("B", (b"3", b"4")), Person("C", (b"5", b"6"))))

names, samples = st.sampled_from("ABCD"), st.sampled_from([b"1", b"3", b"5", b"7"])
edits = (
    st.tuples(st.sampled_from(["renamed", "merged"]), names, names)
    | st.tuples(st.just("without_sample"), names, samples)
    | st.tuples(st.just("with_samples"), st.builds(lambda name, sample: [Person(name, (sample,))], names, samples))
)


def content(gallery):
    return {(person.id, person.name, frozenset(person.samples), person.former_ids) for person in gallery}


@given(st.lists(edits, max_size=5))
def test_undoing_edits_in_turn_leads_back_through_each_gallery(steps):
    galleries = [GALLERY]
    for method, *arguments in steps:
        try:
            galleries.append(getattr(galleries[-1], method)(*arguments))
        except StreamfacesError:
            continue
    assume(len(galleries) > 1)
    now = galleries[-1]
    for before, after in zip(galleries[-2::-1], galleries[::-1], strict=False):
        now = Undo.between(before, after).applied_to(now)
        assert content(now) == content(before)


def test_later_edits_stay_and_nobody_comes_back_from_being_forgotten():
    merged = GALLERY.merged("A", "B")
    undo = Undo.between(GALLERY, merged)
    later = undo.applied_to(merged.renamed("B", "Bo").with_samples([Person("Bo", (b"7",))]).without("C"))
    assert {person.name: person.samples for person in later} == {"A": (b"1", b"2"), "Bo": (b"3", b"4", b"7")}
    with pytest.raises(StreamfacesError, match="forgotten"):
        undo.applied_to(merged.without("B"))
    with pytest.raises(StreamfacesError, match="old name"):
        undo.applied_to(merged.renamed("C", "A"))
