"""Cornac's own server under gunicorn, with a BPR model of imcat's width. It has no cache."""

import argparse
import json
import os
import sys
from pathlib import Path

import cornac

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="as `bench.serving` has prepared it")
parser.add_argument("--port")
options = parser.parse_args()
if not (saved := options.folder / "cornac").exists():
    names = json.loads((options.folder / "names.json").read_text())
    likes = [
        (user, names["items"][item], 1)
        for user, seen in zip(names["users"], names["seen"], strict=True)
        for item in seen
    ]
    model = cornac.models.BPR(k=128, max_iter=3, seed=0).fit(cornac.data.Dataset.from_uir(likes))
    model.save(str(saved), save_trainset=True)
os.environ.update(MODEL_PATH=str(saved / "BPR"), MODEL_CLASS="cornac.models.BPR")
os.execl(
    sys.executable,
    sys.executable,
    "-m",
    "gunicorn",
    "--preload",
    f"--bind=127.0.0.1:{options.port}",
    "cornac.serving.app:app",
)
