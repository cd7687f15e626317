"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from imcat.trainer import config

Home = Annotated[Path | None, Option(help="The folder for the store and models. [default: ./imcat-data]")]

Columns = Annotated[
    str | None, Option(help="Names for a file with no header, such as user,item,rating,time.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Check the files and say what would change.")]
RatingScale = Annotated[
    float | None, Option(help="The top of the rating scale, if the file leaves it in doubt.")
]
LikedFrom = Annotated[
    float | None, Option(help="The lowest rating that counts as liked. [default: 80% of the top]")
]

Device = Annotated[config.Device, Option(help="Where to train; auto takes a GPU if there is one.")]
Preset = Annotated[config.Preset | None, Option(help="paper is IMCAT as published. [default: default]")]
Backbone = Annotated[
    config.BackboneName | None,
    Option(help="A published model; it implies --preset paper. [default: lightgcn]"),
]
ConfigFile = Annotated[Path | None, Option("--config", help="A TOML file of training settings.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One training setting.")]
Seed = Annotated[int | None, Option(help="The random seed. [default: 0]")]

Host = Annotated[str | None, Option(help="Any but loopback needs IMCAT_API_KEY. [default: 127.0.0.1]")]
Port = Annotated[int | None, Option(help="[default: 8000]")]
Workers = Annotated[int | None, Option(help="How many processes serve. [default: 1]")]
Retrain = Annotated[bool, Option(help="Retrain every IMCAT_RETRAIN_EVERY (6h) when there is new data.")]
