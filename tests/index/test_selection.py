import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from imcat.core.rules import comparable, parse_condition
from imcat.index.columns import Column, Postings, codes_of, measures_of
from imcat.index.selection import PairSet, best_places, first_listed, top_total
from imcat.index.vocabulary import Vocabulary

seeds = st.integers(0, 1000).map(np.random.default_rng)


@given(seeds, st.integers(1, 3000), st.integers(0, 120), st.sampled_from([2, 50, 10**6]))
def test_the_best_are_those_of_a_stable_sort_however_many_tie(rng, width, count, levels):
    scores = (rng.integers(levels, size=(3, width)) - levels * rng.random()).astype(np.float32)
    order = np.argsort(-scores, kind="stable")[:, :count]
    assert best_places(scores, count).tolist() == order.tolist()
    if count:
        expected = np.take_along_axis(scores, order, 1).clip(min=0).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(top_total(scores, count), expected, rtol=1e-5)


@given(seeds, st.integers(0, 40))
def test_pairs_are_found_among_items_that_share_their_buckets(rng, count):
    pairs = list({(int(rng.integers(3)), int(rng.integers(20)) * 1024) for _ in range(count)})
    items = rng.integers(20, size=(3, 30)) * 1024
    found = PairSet(3, *np.array(pairs, np.intp).reshape(-1, 2).T).places(items)
    places = {pair: place for place, pair in enumerate(pairs)}
    assert found.tolist() == [
        [places.get((user, item), -1) for item in row] for user, row in enumerate(items.tolist())
    ]


@given(seeds, st.integers(0, 50), st.floats(0, 1))
def test_the_first_listed(rng, count, share):
    order, listed = rng.permutation(5000), rng.random(5000) < share**4
    assert first_listed(order, listed, count).tolist() == order[listed[order]][:count].tolist()


@given(st.lists(st.text(max_size=20)), st.lists(st.text(max_size=2)))
def test_a_vocabulary_is_as_a_dict_would_be(ids, asked):
    vocabulary, numbers = Vocabulary(ids), {id_: n for n, id_ in enumerate(dict.fromkeys(ids))}
    assert vocabulary.places(ids + asked).tolist() == [numbers.get(id_, -1) for id_ in ids + asked]
    assert vocabulary.at(vocabulary.places(ids)) == ids


@given(seeds)
def test_a_column_follows_any_run_of_changes(rng):
    column, held = Column(), {}
    values = [comparable(n) for n in range(6)]
    table = codes_of(value.text for value in values), measures_of(values)
    for revision, count in enumerate([60, *rng.choice([0, 1, 3, 40], 8)]):
        slots = rng.permutation(60)[:count]
        changes = {slot: sorted(rng.permutation(6)[: rng.integers(3)].tolist()) for slot in slots.tolist()}
        pairs = np.array([(slot, n) for slot, some in changes.items() for n in some], np.int32).reshape(-1, 2)
        column, held = column.after(revision, slots, Postings.of(*pairs.T, *table)), held | changes
        for condition, wanted in {"x<2": {0, 1}, "x=3|5": {3, 5}}.items():
            found = column.meeting(parse_condition(condition), 60)
            assert found.tolist() == [bool(wanted & {*held[slot]}) for slot in range(60)]
        codes = [sorted(table[0][held[slot]].tolist()) for slot in range(60)]
        assert list(map(sorted, column.values(np.arange(60)))) == codes
