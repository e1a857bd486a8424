"""A running model, and an edit of it, as named arrays from which a replay gets the very same model back."""

from dataclasses import replace

from streamfaces.gallery import Gallery, Person
from streamfaces.model import Model
from streamfaces.storage.arrays import Arrays, joined, json_array, json_value, under, within
from streamfaces.storage.model_arrays import gallery_from, gallery_parts, model_arrays, model_from
from streamfaces.storage.values import value_arrays, value_from


def exact_arrays(model: Model) -> Arrays:
    """The model file's layout, and beside it what that rounds or reorders."""
    plain = model_arrays(model)
    return under("model", plain) | under("exact", value_arrays(model, like=model_from(plain)))


def plain_model(arrays: Arrays) -> Model:
    return model_from(within(arrays, "model"))


def exact_model(arrays: Arrays, plain: Model) -> Model:
    return value_from(within(arrays, "exact"), like=plain)


def edit_arrays(before: Model, after: Model) -> Arrays:
    """A change of the gallery takes only its new samples. Anything else takes the whole model."""
    same = {
        "basis": after.basis is before.basis,
        "metric": after.matcher.metric is before.matcher.metric,
        "gallery": after.gallery is before.gallery,
    }
    if not (same["basis"] and same["metric"] and after.settings == before.settings):
        return {"same": json_array(same), **exact_arrays(after)}
    places = {id(person): place for place, person in enumerate(before.gallery)}
    numbers = {sample: number for number, sample in enumerate(_samples(before.gallery))}
    old, new = before.gallery.sample_count, list[bytes]()
    people: list[object] = []
    for person in after.gallery:
        if id(person) in places:
            people.append(places[id(person)])
            continue
        for sample in person.samples:
            if sample not in numbers:
                numbers[sample] = old + len(new)
                new.append(sample)
        people.append([person.name, [numbers[sample] for sample in person.samples]])
    added = joined(gallery_parts(Gallery((Person("new", tuple(new)),))))
    return {"same": json_array(same), "people": json_array(people), **under("added", added)}


def edited(before: Model, arrays: Arrays) -> Model:
    """The engine tells what has changed by identity, so the parts that stayed are the same objects again."""
    same = json_value(arrays["same"])
    if "people" in arrays:
        samples = _samples(before.gallery) + _samples(gallery_from(within(arrays, "added")))
        people = tuple(
            before.gallery.people[item]
            if isinstance(item, int)
            else Person(item[0], tuple(samples[number] for number in item[1]))
            for item in json_value(arrays["people"])
        )
        return before if same["gallery"] else before.with_gallery(Gallery(people))
    after = exact_model(arrays, plain_model(arrays))
    return replace(
        after,
        basis=(before if same["basis"] else after).basis,
        gallery=(before if same["gallery"] else after).gallery,
        matcher=replace(after.matcher, metric=(before if same["metric"] else after).matcher.metric),
    )


def _samples(gallery: Gallery) -> list[bytes]:
    return [sample for person in gallery for sample in person.samples]
