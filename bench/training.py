"""Training on the CPU until LightFM's best validation recall."""

import os

import torch

from bench.harness import arguments, print_header, print_row
from bench.matrices import Matrices
from bench.peers import lightfm
from bench.racing import best_of, race

# Where `bench.peers` starts its search.
SETTINGS = {"components": 128, "own_vectors": True, "tag_weight": 0.3, "rate": 0.05}
PATIENCE = 8


def main() -> None:
    options = arguments(__doc__, ["lastfm", "citeulike-t", "goodbooks"]).parse_args()
    print_header("Split", "LightFM's best recall", "Its time", "imcat's", "Ratio")
    for name in options.splits:
        data, threads = Matrices.read(options.data / "splits" / name), len(os.sched_getaffinity(0))
        peer = best_of(lightfm(data.train, data.tags, **SETTINGS, stride=1, threads=threads), data, PATIENCE)
        print_row(name, *race(peer, data, torch.device("cpu")))


if __name__ == "__main__":
    main()
