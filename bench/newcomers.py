"""What items added after training, and `diversity`, do to test accuracy.

A tenth of the items lose their likes in train and valid, and are then given to the model as an overlay.
"""

from pathlib import Path

import numpy as np
from scipy.sparse import diags

from bench.cold import histories, trained_without
from bench.harness import arguments, print_header, print_row
from bench.matrices import Matrices, recall
from imcat.index.diversity import diversified
from imcat.index.overlay import Overlay
from imcat.index.ranking import Orders, Ranking
from imcat.index.stock import Stock
from imcat.index.tastes import in_batches
from imcat.trainer.judging import judge_lists

DIVERSITIES = (0.5, 1)


def top_20s(stock: Stock, known: list, diversity: float = 0) -> list[Ranking]:
    rankings = []
    for orders in map(Orders, in_batches(stock, known)):
        lists = [order.items for order in orders.among(None, False, np.ones(stock.size, bool), stock.size)]
        spread = diversified(orders, lists, 20, diversity) if diversity else lists
        rankings += [picks.named(stock) for picks in orders.picks([items[:20] for items in spread], None)]
    return rankings


def measure(split: Path) -> tuple[list[str], list[str]]:
    data = Matrices.read(split)
    is_new = np.random.default_rng(0).permutation(len(data.items)) < len(data.items) / 10
    new = np.array(data.items)[is_new].tolist()
    model = trained_without(split, set(), set(new))
    tags = {id_: sorted(model.embeddings.item_tags[[model.items.number(id_)]].indices) for id_ in new}
    stock = Stock(model, Overlay.empty(model).changed(model, [], tags))
    seen, likes = data.train + data.valid, (data.train @ diags(~is_new, dtype=np.float32)).tocsr()
    users = np.flatnonzero((likes.getnnz(axis=1) > 0) & (data.test.getnnz(axis=1) > 0))
    known, wanted = histories(data, likes, seen, users), histories(data, data.test, data.test, users)

    def among_new(users: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(users), len(data.items)))
        batches = in_batches(stock, histories(data, likes, seen, users))
        merits = np.vstack([Orders(tastes).scorer.added_merits(None) for tastes in batches])
        scores[:, is_new] = merits[:, stock.places(new) - stock.learnt]
        return scores

    def overall(rankings: list[Ranking]) -> str:
        return f"{100 * judge_lists([ranking.items for ranking in rankings], wanted).recalls.mean():.2f}"

    plain, mixed = top_20s(Stock(model), known), top_20s(stock, known)
    share = np.mean([item in tags for ranking in mixed for item in ranking.items])
    cold = recall(among_new, seen, (data.test @ diags(is_new, dtype=np.float32)).tocsr(), is_new)
    spreads = [
        f"{np.mean([len(set(ranking.intents)) for ranking in rankings]):.1f}, {overall(rankings)}"
        for rankings in (plain, *(top_20s(Stock(model), known, diversity) for diversity in DIVERSITIES))
    ]
    return [f"{100 * cold:.2f}", f"{share:.1%}", overall(mixed), overall(plain)], spreads


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "movielens"]).parse_args()
    results = {name: measure(options.data / "splits" / name) for name in options.splits}
    headers = (
        ["Recall@20 among them", "Their share of top 20s", "Recall@20 of all", "Without the overlay"],
        [f"`diversity={diversity}`" for diversity in (0, *DIVERSITIES)],
    )
    for table, header in enumerate(headers):
        print_header("Split", *header)
        for name, tables in results.items():
            print_row(name, *tables[table])


if __name__ == "__main__":
    main()
