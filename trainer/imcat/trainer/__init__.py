"""Learning a model: the objective, the loop, evaluation and the retraining job."""
