import pytest
from hypothesis import strategies as st

from imcat.cli.shop import HOBBIES
from imcat.index.overlay import Overlay
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes
from tests.histories import liking

tag_lists = st.lists(st.sets(st.integers(0, 50), max_size=5).map(sorted), min_size=1, max_size=12)


def stock_with(model, tags):
    empty = Overlay.empty(model)
    return Stock(model, empty.changed(model, [], {f"new {n:02}": one for n, one in enumerate(tags)}))


@pytest.mark.parametrize("met", [6, 60])
def test_a_typical_new_item_ranks_with_its_hobby_even_for_someone_who_has_all_of_it(model, met):
    stock = stock_with(model, [sorted(model.tag_vocabulary.numbers(hobby.tags[:3])) for hobby in HOBBIES])
    fans = [liking(str(60 * number + n) for n in range(1, met + 1)) for number in range(8)]
    for number, head in enumerate(Orders(Tastes(stock, fans)).heads(depth=80 - met)):
        assert [item for item in stock.ids(head.items) if item.startswith("new")][:1] == [f"new {number:02}"]
