"""Test accuracy in percent, over several seeds. Other options, such as --refit, go to `imcat evaluate`."""

import json
from statistics import mean

from bench.harness import arguments, imcat, print_header, print_row


def main() -> None:
    parser = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"])
    parser.add_argument("--seeds", type=int, default=3)
    options, passed_on = parser.parse_known_args()
    print_header("Split", "Recall@20", "Lowest to highest", "NDCG@20", "Coverage", "Valid Recall@20")
    for name in options.splits:
        command = ["evaluate", "--json", "--split", options.data / "splits" / name, *passed_on]
        runs = [json.loads(imcat(*command, "--seed", seed)) for seed in range(options.seeds)]
        recalls, *others = (
            [100 * run[key] for run in runs]
            for key in ("recall@20", "ndcg@20", "coverage", "valid_recall@20")
        )
        spread = f"{min(recalls):.2f} to {max(recalls):.2f}"
        print_row(name, f"{mean(recalls):.2f}", spread, *(f"{mean(values):.2f}" for values in others))


if __name__ == "__main__":
    main()
