"""The training loop: stop early on held-out likes, then learn from all of them."""

import gc

import numpy as np

from imcat.trainer.dataset import row_lengths
from imcat.trainer.device import choose_device
from imcat.trainer.fitting import FitRequest, Fitted, Progress, Reporter
from imcat.trainer.learner import Learner
from imcat.trainer.validation import Validation

_MIN_JUDGED_USERS = 30
_ROUNDS_UNJUDGED = 8
_WORTHWHILE_GAIN = 1.002


def fit(request: FitRequest, report: Reporter = lambda _: None) -> Fitted:
    config, device = request.config, choose_device(request.device)
    rounds, best, spent = min(_ROUNDS_UNJUDGED, config.max_rounds), None, 0

    if np.count_nonzero(row_lengths(request.held_out)) >= _MIN_JUDGED_USERS:
        validate = Validation(request.data.likes, request.held_out, config.seed, device)
        learner = Learner(request.data, config, device)
        learner.warm_up()
        last = config.max_rounds
        while (spent := learner.rounds) < last:
            learner.run_round()
            score = validate(learner.average)
            # Recall alone would not tell rounds apart in a catalogue of about 20 items.
            if best is None or sum(score) > _WORTHWHILE_GAIN * sum(best):
                best, rounds, arrays = score, learner.rounds, learner.average.export()
                # Late gains come slowly, and a fixed patience would mistake them for a plateau.
                last = min(rounds + max(config.patience, rounds // 2), config.max_rounds)
            expected = last + (rounds if request.final else 0)
            report(Progress(f"Training on {device}", learner.rounds, expected, best.recall))
        # It refers to itself, and its CUDA graph must not be freed while the next is being captured.
        del learner
        gc.collect()

    if request.final or best is None:
        learner = Learner(request.final or request.data, config, device)
        learner.warm_up()
        while learner.rounds < rounds:
            learner.run_round()
            report(
                Progress(
                    "Learning from all the data", spent + learner.rounds, spent + rounds, best and best.recall
                )
            )
        arrays = learner.average.export()
    return Fitted(arrays, device.type, rounds, best)
