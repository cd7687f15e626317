"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from imcat.core.files import reading
from imcat.trainer import config

Home = Annotated[Path | None, Option(help="The folder for the store and models. [default: ./imcat-data]")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Columns = Annotated[
    str | None, Option(help="Names for a file with no header, such as user,item,rating,time.")
]
ItemColumns = Annotated[
    str | None, Option(help="Names for an item file with no header, such as item,title,tags.")
]
Use = Annotated[
    list[str] | None, Option(metavar="ROLE=COLUMN", help="Which column has a role; ROLE= leaves it unfilled.")
]
Dates = Annotated[reading.DateOrder | None, Option(help="How to read a date such as 03/04/26.")]
Decimal = Annotated[reading.DecimalMark | None, Option(help="How to read a number such as 1,234.")]
Encoding = Annotated[str | None, Option(help="If it is not UTF-8, UTF-16 or Windows-1252.")]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook to read.")]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Import the rest, and write bad rows to imcat-bad-rows.csv.")
]
BadRows = Annotated[Path | None, Option(help="Skip bad rows, and write them to this CSV file instead.")]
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
