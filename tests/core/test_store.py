from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine

from imcat.core.catalogue import Item
from imcat.core.errors import InputError, StoreError
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader, writing
from imcat.core.store.schema import metadata


def add(database, *rows):
    with writing(database) as writer:
        return writer.add_interactions(rows)


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_migrations_give_todays_schema_and_durable_commits(database):
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_newer_format_is_refused_by_name(database, settings):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="format 9999, from a newer imcat"):
        Database(settings)


def test_a_file_that_is_no_database_is_left_alone(settings):
    settings.home.mkdir()
    (settings.home / "imcat.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Database(settings)
    assert (settings.home / "imcat.db").read_text() == "notes " * 100


def test_other_database_urls_are_refused_without_their_password():
    with pytest.raises(InputError, match="must name a SQLite file") as caught:
        Database(load_settings(database_url="mysql://me:hunter2@db/shop"))
    assert "hunter2" not in str(caught.value)


def test_duplicates_count_once_and_change_nothing(database, reader):
    rows = [
        Interaction("u", "a"),
        Interaction("u", "a"),
        Interaction("u", "b", id="1"),
        Interaction("v", "c", id="1"),
    ]
    assert add(database, *rows) == (2, 2)
    revision = reader.revision()
    assert add(database, *rows) == (0, 4)
    assert reader.revision() == revision
    assert reader.history("u").liked == ["a", "b"]


def test_only_a_users_own_write_changes_their_stamp(database, reader):
    assert reader.freshness("u").stamp is None
    add(database, Interaction("u", "a"))
    first = reader.freshness("u")
    add(database, Interaction("v", "a"))
    assert reader.freshness("u") == first
    add(database, Interaction("u", "b"))
    assert reader.freshness("u") != first


def test_time_orders_verdicts_and_arrival_breaks_ties(database, reader):
    add(database, Interaction("u", "a", "rating", 5, time=20), Interaction("u", "a", "rating", 1, time=10))
    add(database, Interaction("u", "b", "rating", 5), Interaction("u", "b", "rating", 1))
    add(database, Interaction("u", "c", "rating", 1), Interaction("u", "c", "rating", 5))
    history = reader.history("u")
    assert (history.liked, history.items) == (["a", "c"], ["a", "b", "c"])
    assert reader.snapshot().histories == [reader.history("u")]


def test_a_new_rule_judges_old_ratings_again(database, reader):
    add(database, Interaction("u", "a", "rating", 3))
    before = reader.freshness("u"), reader.revision()
    with writing(database) as writer:
        writer.set_rule(RatingRule(5, 3))
    assert reader.history("u").liked == ["a"]
    assert reader.freshness("u") != before[0]
    assert reader.revision() > before[1]
    with pytest.raises(InputError, match="holds a rating of 3"), writing(database) as writer:
        writer.set_rule(RatingRule(2, 2))


def put(database, **items):
    with writing(database) as writer:
        return writer.edit_items([(id_, lambda _, item=item: item) for id_, item in items.items()])


def test_only_changed_items_are_read_again(database, reader):
    put(database, a=Item("Old", {"x"}), b=Item("B"), c=Item(attributes={"sale": 1}), d=Item())
    since = reader.freshness(None).catalogue_revision
    changes = {"a": Item("Old", {"y"}), "b": Item("B"), "c": Item(attributes={"sale": True})}
    assert put(database, **changes) == (2, 1)
    assert {state.id for state in reader.item_states(since)} == {"a", "c"}
    assert dict(reader.tags(since)) == {"a": ["y"]}
    assert reader.count_retagged(reader.revision() - 1) == 1


def test_training_sees_a_deleted_item_only_if_someone_met_it(database, reader):
    put(database, met=Item(tags={"x"}).remains(), unmet=Item(tags={"y"}).remains(), hidden=Item(hidden=True))
    add(database, Interaction("u", "met"))
    assert reader.snapshot().tags == {"met": ["x"], "hidden": []}


def test_the_first_format_opens_whole(settings):
    settings.home.mkdir()
    config = Config()
    config.set_main_option("script_location", "imcat.core.store:migrations")
    engine = create_engine(f"sqlite:///{settings.home}/imcat.db")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        connection.exec_driver_sql("""INSERT INTO items VALUES ('a', 'A', '["x"]', '{"year": "1990"}', 2)""")
        connection.exec_driver_sql("UPDATE state SET revision = 2, catalogue_revision = 2")
    engine.dispose()
    with Database(settings) as database, Reader(database) as reader:
        assert reader.item("a") == Item("A", {"x"}, {"year": "1990"})
        [state] = reader.item_states(0)
        assert state.revision == reader.freshness(None).catalogue_revision
        assert (state.retagged_after(1), state.retagged_after(2)) == (True, False)


def test_concurrent_writers_lose_nothing(settings):
    def write(number):
        with Database(settings) as database:
            return sum(add(database, Interaction("u", f"{number}-{n}")).accepted for n in range(10))

    Database(settings).close()
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == 40
    with Database(settings) as database, Reader(database) as reader:
        assert len(reader.history("u").items) == reader.revision() == 40
