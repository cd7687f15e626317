import numpy as np
import pytest
from hypothesis import given

from imcat.core.errors import NotFoundError
from imcat.index.scoring import Scorer
from tests.histories import liking
from tests.index.test_ranking import explained, histories, listed, products, tastes_of


@given(histories)
def test_contributions_are_all_that_the_sources_add(catalogue, model, history):
    """What is left is the baseline as the network gives it, which must be blind to the sources."""
    tastes = tastes_of(catalogue, history)
    scorer = Scorer(tastes)
    blind = scorer.pool.features.copy()
    blind[..., :5] = 0
    baselines = model.baselines[scorer.pool.items] + model.ranker.reweigh(blind, tastes.likes)[1]
    left = scorer.pool.scores - scorer.contributions(scorer.pool.items).sum(axis=2)
    np.testing.assert_allclose(left, baselines, atol=1e-4)


def tags_of(model, item):
    return {model.tags[tag] for tag in model.embeddings.item_tags[[model.items.number(item)]].indices}


@given(histories, products)
def test_a_contribution_splits_exactly_by_the_items_of_the_history(catalogue, model, history, anything):
    tastes = tastes_of(catalogue, history)
    ids = [model.items.ids[item] for item in tastes.items]
    for item in (anything, listed(catalogue, history).items[0]):
        terms = Scorer(tastes).terms(model.items.number(item))
        shared = tags_of(model, item) & set().union(*(tags_of(model, other) for other in history.liked))
        for reason in explained(catalogue, history, item).reasons:
            parts = dict(zip(ids, terms[:, reason.intent], strict=True))
            assert reason.contribution == pytest.approx(sum(parts.values()), abs=1e-4)
            leading = sorted((parts[like] for like in history.liked if parts[like] > 0), reverse=True)[:5]
            assert [cause.contribution for cause in reason.because] == leading
            assert all(parts[cause.item] == cause.contribution for cause in reason.because)
            assert set(reason.tags) == shared & set(model.intents[reason.intent].tags)


def test_an_unknown_item_has_no_explanation(catalogue):
    with pytest.raises(NotFoundError):
        explained(catalogue, liking(["1"]), "unheard of")
