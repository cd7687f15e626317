"""Whether the lists help: traffic, click-through and experiments."""

import asyncio

from imcat.core.store import traffic
from imcat.core.store.experiments import Experiments, described
from imcat.index.experimenting import start_experiment
from imcat.service.routing import Document, Router
from imcat.service.schemas import impact, requests
from imcat.service.worker import Worker

router = Router("impact")


@router.route("GET /traffic", impact.Traffic)
async def get_traffic(worker: Worker, query: requests.TrafficOptions) -> Document:
    """Answers and click-through, by day, model, placement and intent."""
    await worker.tally.flush()
    return await worker.aside(
        lambda: traffic.report(worker.database, query.days, query.model, query.placement)
    )


@router.route("GET /experiments", impact.Experiments)
async def list_experiments(worker: Worker) -> Document:
    """The latest hundred, latest first."""
    return {"experiments": list(map(described, await asyncio.to_thread(Experiments(worker.database).recent)))}


@router.route("GET /experiments/{experiment}", impact.Results, also_in_query=False)
async def get_experiment(worker: Worker, query: requests.OneExperiment) -> Document:
    """Each arm's figures, and their differences with 95% intervals."""
    await worker.tally.flush()
    record = Experiments(worker.database)
    return await worker.aside(lambda: record.results(record.get(query.experiment)))


@router.route("POST /experiments", impact.Experiment, status=201)
async def begin_experiment(worker: Worker, body: requests.NewExperiment) -> Document:
    """Split the users between two arms until it is stopped. One runs at a time."""
    arms = body.control, body.treatment, body.share
    started = await asyncio.to_thread(start_experiment, worker.database, worker.model.versions, *arms)
    await worker.catch_up()
    return described(started)


@router.route("POST /experiments/{experiment}/stop", impact.Experiment, also_in_query=False)
async def stop_experiment(worker: Worker, query: requests.OneExperiment) -> Document:
    """Everyone has the live model again. Clicks on the experiment's answers still count for it."""
    stopped = await asyncio.to_thread(Experiments(worker.database).stop, query.experiment)
    await worker.catch_up()
    return described(stopped)
