import json
import shutil
import stat
import zipfile
from pathlib import Path

import pytest
from sqlalchemy import select

from imcat.core.catalogue import Item
from imcat.core.errors import FormatError, InputError
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.settings import load_settings
from imcat.core.store import Database, copying, writing
from imcat.core.store.loading import loading
from imcat.core.store.schema import interactions
from imcat.index.backup import back_up, restore
from imcat.index.versions import Versions

FILE = Path("backup.zip")


def fill(database):
    with writing(database) as writer:
        writer.set_rule(RatingRule(10, 7))
        rows = [Interaction("u", "a", "rating", 7.5, 1e9 / 3, "e1", "r1"), Interaction("é/😀", "007")]
        writer.add_interactions([*rows, Interaction("gone", "a", time=5)])
        items = {"a": Item("A", {"x"}, {"n": 2**62, "sale": True}, hidden=True), "b": Item(deleted=True)}
        writer.edit_items([(id_, lambda _, item=item: item) for id_, item in items.items()])
        writer.erase("gone")


def contents(settings):
    with Database(settings) as database, database.connect() as connection:
        tables = copying.TABLES.values()
        return [connection.execute(select(table).order_by(*table.primary_key)).all() for table in tables]


def test_a_store_moves_from_sqlite_and_back_unchanged(settings, reader):
    first, last = (load_settings(database_url=f"sqlite:///{name}.db") for name in ("first", "last"))
    with Database(first) as database:
        fill(database)
    assert back_up(first, FILE)[:3] == restore(settings, FILE, overwrite=False)[:3] == (2, 2, None)
    back_up(settings, FILE)
    restore(last, FILE, overwrite=False)
    assert contents(first) == contents(settings) == contents(last)
    assert (reader.rule(), reader.count_users(), reader.history("u").liked) == (RatingRule(10, 7), 2, ["a"])
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600


def test_only_replace_discards_and_later_erasures_hold(settings, database, reader):
    fill(database)
    back_up(settings, FILE)
    with writing(database) as writer:
        writer.add_interactions([Interaction("later", "a")])
        writer.erase("u")
    before = reader.standing()
    with pytest.raises(InputError, match="not empty; --replace"):
        restore(settings, FILE, overwrite=False)
    assert reader.standing() == before
    assert restore(settings, FILE, overwrite=True).erased == 1
    assert [user for user, _ in reader.histories()] == ["é/😀"]
    assert reader.count_users() == 1
    assert reader.revision() > before.revision
    assert reader.standing().epoch != before.epoch


def test_an_unrevealed_import_is_left_out(settings, database, reader):
    fill(database)
    with loading(database, 1):
        row = {"user_id": "w", "identity": 1, "item_id": "a", "type": "like", "received": 0}
        with database.transaction() as connection:
            connection.execute(interactions.insert().values(**row, revision=reader.revision() + 1))
        assert back_up(settings, FILE).interactions == 2


@pytest.mark.parametrize("kind", ["sqlite"])
def test_a_bad_backup_is_named_and_changes_nothing(settings, database):
    with pytest.raises(InputError, match="is empty"):
        back_up(settings, FILE)
    fill(database)
    back_up(settings, FILE)
    with pytest.raises(InputError, match="exists and is not a backup"):
        back_up(settings, settings.home / "imcat.db")
    before, whole = contents(settings), FILE.read_bytes()
    for content, message in (
        (whole[:-30], "not a whole backup"),
        (whole[:200] + b"!" + whole[201:], "damaged"),
    ):
        FILE.write_bytes(content)
        with pytest.raises(InputError, match=message):
            restore(settings, FILE, overwrite=True)
    with zipfile.ZipFile(FILE, "w") as archive:
        archive.writestr("backup.json", json.dumps({"format": 99}))
    with pytest.raises(FormatError, match=r"backup\.zip has format 99, from a newer imcat"):
        restore(settings, FILE, overwrite=True)
    assert contents(settings) == before


def test_the_live_model_comes_along(shop_home, settings, model, reader):
    source = load_settings(
        home=shutil.copytree(shop_home, "source"), database_url="sqlite:///source/imcat.db"
    )
    back_up(source, FILE)
    name = restore(settings, FILE, overwrite=False).model
    assert Versions.of(settings).serving().digest == model.digest
    assert Versions.of(settings).manifest(name).training.watermark == reader.revision()
