import numpy as np
import pytest
from hypothesis import given

from imcat.core.errors import NotFoundError
from imcat.index.scoring import Scorer
from tests.histories import liking
from tests.index.test_ranking import explained, histories, listed, products, tastes_of


@given(histories)
def test_an_explanation_adds_up_to_the_listed_score_in_the_pool_and_beyond(catalogue, history):
    ranking = listed(catalogue, history, 300)
    for item, score, intent in list(zip(*ranking[1:], strict=True))[::75]:
        why = explained(catalogue, history, item)
        assert why.score == score
        assert why.baseline + sum(reason.contribution for reason in why.reasons) == pytest.approx(score)
        assert intent == (why.reasons[0].intent if why.reasons[0].contribution > 0 else None)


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


def test_the_leading_cause_matters_more_than_another_like(catalogue):
    rng, wins = np.random.default_rng(0), []
    for _ in range(100):
        likes = [str(n) for n in 1 + rng.choice(180, 10, replace=False)]
        item = rng.choice(listed(catalogue, liking(likes)).items)
        cause = explained(catalogue, liking(likes), item).reasons[0].because[0].item
        other = rng.choice([like for like in likes if like != cause])
        without = [explained(catalogue, liking(likes).without([gone]), item).score for gone in (cause, other)]
        wins.append(without[0] < without[1])
    # The shop's likes within a hobby are nearly interchangeable, so near ties are common. Chance is 0.5.
    assert np.mean(wins) >= 0.8


def test_an_unknown_item_has_no_explanation(catalogue):
    with pytest.raises(NotFoundError):
        explained(catalogue, liking(["1"]), "unheard of")
