import pytest

from imcat.core.errors import InputError
from imcat.core.ids import canonical_tag
from imcat.core.interactions import Interaction
from imcat.core.times import parse_time


def test_identity_is_the_id_or_else_the_content():
    rated = Interaction("u", "a", "rating", 4, 10)
    assert rated.identity() == rated._replace(value=4.0, time=10.0, request="r").identity()
    others = [{}, {"item": "b"}, {"type": "view"}, {"value": 5}, {"time": None}, {"id": "1"}]
    assert len({rated._replace(**change).identity() for change in others}) == len(others)
    assert rated._replace(id="1").identity() == Interaction("u", "b", id="1").identity()


def test_stored_identities_do_not_change():
    assert Interaction("u", "a", "rating", 4, 10).identity() == -4919746622108317704


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-01T00:00:00Z",
        "2026-03-01T08:00:00+08:00",
        "2026-03-01",
        "20260301",
        "1772323200",
        1772323200000,
    ],
)
def test_one_instant_in_many_spellings(spelling):
    assert parse_time(spelling) == 1772323200


@pytest.mark.parametrize(
    "value", ["01/03/2026", "soon", "46082.417", "-5", "nan", "20260301120000", float("inf"), 10**400]
)
def test_other_times_are_refused(value):
    with pytest.raises(InputError, match="time"):
        parse_time(value)


def test_tags_have_one_spelling():
    assert canonical_tag("  Cafe\u0301\u00a0 NOIR ") == canonical_tag("café noir") == "café noir"
