"""Test accuracy over several seeds. Other options, such as --set, go to `imcat evaluate`."""

import json
from statistics import mean

from bench.harness import arguments, imcat, print_header, print_row


def main() -> None:
    parser = arguments(__doc__, ["lastfm", "citeulike-t", "movielens", "goodbooks"])
    parser.add_argument("--seeds", type=int, default=3)
    options, passed_on = parser.parse_known_args()
    print_header("Split", "Recall@20", "Lowest to highest", "NDCG@20", "Valid Recall@20")
    for name in options.splits:
        command = ["evaluate", "--json", "--split", options.data / "splits" / name, *passed_on]
        runs = [json.loads(imcat(*command, "--seed", seed)) for seed in range(options.seeds)]
        recall, ndcg, valid = (
            [run[key] for run in runs] for key in ("recall@20", "ndcg@20", "valid_recall@20")
        )
        spread = f"{min(recall):.4f} to {max(recall):.4f}"
        print_row(name, f"{mean(recall):.4f}", spread, f"{mean(ndcg):.4f}", f"{mean(valid):.4f}")


if __name__ == "__main__":
    main()
