"""Install one image's packages into the environment of the Python that runs this.

They are pyproject.toml's, less what that image must not have, which pip cannot be told to leave out.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LEFT_OUT = {"service": {"torch", "onnxscript"}, "trainer": set(), "gpu": {"faiss-cpu"}}


def requirements(image: str) -> list[str]:
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project, extras = declared["project"], declared["project"]["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["postgres"], *extras["s3"], *extras["onnx"]]
    if image == "gpu":
        wanted += declared["dependency-groups"]["gpu"]
    return [line for line in wanted if re.split(r"[^\w-]", line)[0] not in LEFT_OUT[image]]


def pip_install(*words: object) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*command, *map(str, words)], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", choices=LEFT_OUT)
    parser.add_argument("--package", default=ROOT, help="a wheel of imcat, in place of this checkout")
    parser.add_argument("--torch-index", help="where to get torch, if not where pip gets the rest")
    options = parser.parse_args()
    if options.torch_index:
        pip_install("--no-deps", "--index-url", options.torch_index, "torch")
    pip_install(*requirements(options.image))
    pip_install("--no-deps", options.package)
