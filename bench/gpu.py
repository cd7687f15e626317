"""Training on a GPU, beside PyTorch Geometric's LightGCN at the IMCAT paper's settings."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch_geometric.nn.models import LightGCN

from bench.harness import arguments, imcat, import_split, print_header, print_row
from bench.matrices import Matrices, Scorer
from bench.racing import against, best_of, dataset, until
from imcat.trainer.config import TrainConfig
from imcat.trainer.paper_learner import PaperLearner

PAPER = TrainConfig.of_backbone("lightgcn")
EPOCHS_BETWEEN_LOOKS = 5
TIMED_EPOCHS = 5


class Peer:
    def __init__(self, data: Matrices, device: torch.device) -> None:
        (self._users, self._items), self._device = data.train.shape, device
        users, items = (torch.tensor(part, dtype=torch.long, device=device) for part in data.train.nonzero())
        self._likes = torch.stack([users, items + self._users])
        self._edges = torch.cat([self._likes, self._likes.flip(0)], 1)
        self._model = LightGCN(self._users + self._items, PAPER.dimensions, PAPER.layers).to(device)
        self._optimiser = torch.optim.Adam(self._model.parameters(), PAPER.learning_rate, fused=True)

    def epoch(self) -> None:
        for batch in torch.randperm(self._likes.shape[1], device=self._device).split(PAPER.batch_size):
            true = self._likes[:, batch]
            false = torch.stack([true[0], self._users + torch.randint_like(true[1], self._items)])
            pairs = torch.cat([true, false], 1)
            self._optimiser.zero_grad()
            self._model.recommendation_loss(
                *self._model(self._edges, pairs).chunk(2), pairs.unique()
            ).backward()
            self._optimiser.step()

    def run(self, epochs: int) -> Iterator[Scorer]:
        for _ in range(0, epochs, EPOCHS_BETWEEN_LOOKS):
            for _ in range(EPOCHS_BETWEEN_LOOKS):
                self.epoch()
            yield self._scores

    @torch.no_grad()
    def _scores(self, users):
        vectors = self._model.get_embedding(self._edges)
        return (vectors[users] @ vectors[self._users :].T).cpu().numpy()


def step_milliseconds(epoch: Callable[[], None], steps: int, device: torch.device) -> float:
    """Over whole epochs after the first, so that imcat's includes what it does between steps."""
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    epoch()
    wait()
    started = time.perf_counter()
    for _ in range(TIMED_EPOCHS):
        epoch()
    wait()
    return 1000 * (time.perf_counter() - started) / TIMED_EPOCHS / steps


def steps(data: Matrices, device: torch.device) -> list[str]:
    if not data.tags.nnz:
        return ["no tags", "", ""]
    learner = PaperLearner(dataset(data), PAPER, device)
    learner.start_clustering()
    count = learner.objective.sampler.batches_in_epoch
    ours, theirs = (
        step_milliseconds(one, count, device) for one in (learner.run_round, Peer(data, device).epoch)
    )
    return [f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{theirs / ours:.1f}"]


def whole_command(split: Path, device: torch.device) -> str:
    with tempfile.TemporaryDirectory() as home:
        import_split(split, Path(home))
        started = time.perf_counter()
        imcat("train", "--home", home, "--device", device.type)
        return f"{time.perf_counter() - started:.0f} s"


def main() -> None:
    parser = arguments(__doc__, ["citeulike-t", "gowalla"])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument(
        "--epochs", type=int, default=PAPER.max_rounds, help="the most that LightGCN may take"
    )
    options = parser.parse_args()
    print_header(
        *("Split", "An L-IMCAT step", "A LightGCN step", "Ratio"),
        *("LightGCN's best recall", "Its time", "The default's", "Ratio", "`imcat train`"),
    )
    for name in options.splits:
        data, device = Matrices.read(split := options.data / "splits" / name), options.device
        torch.manual_seed(0)
        timed = steps(data, device)
        peer = best_of(Peer(data, device).run(options.epochs), data, PAPER.patience // EPOCHS_BETWEEN_LOOKS)
        raced = *peer.cells(), *against(peer, until(peer.recall, data, device))
        print_row(name, *timed, *raced, whole_command(split, device))


if __name__ == "__main__":
    main()
