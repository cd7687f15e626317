from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine

from bench.harness import eventually
from imcat.core.catalogue import Item
from imcat.core.errors import BusyError, FormatError, ImcatError, InputError, StoreError
from imcat.core.interactions import Interaction, RatingRule
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader, writing
from imcat.core.store.schema import metadata
from imcat.core.store.trainings import KEPT, LEASE, Trainings


def add(database, *rows):
    with writing(database) as writer:
        return writer.add_interactions(rows)


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_migrations_give_todays_schema_and_durable_commits(database, kind):
    durable = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
    with database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == database.format
        for question, answer in (durable if kind == "sqlite" else {"SHOW synchronous_commit": "on"}).items():
            assert connection.exec_driver_sql(question).scalar() == answer


def test_a_newer_format_is_refused_by_name(database, settings):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(FormatError, match="format 9999, from a newer imcat"):
        Database(settings)


@pytest.mark.parametrize("kind", ["sqlite"])
def test_a_file_that_is_no_database_is_left_alone(settings):
    settings.home.mkdir()
    (settings.home / "imcat.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Database(settings)
    assert (settings.home / "imcat.db").read_text() == "notes " * 100


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://me:hunter2@127.0.0.1/shop", "must be as in"),
        ("postgresql://me:a@hunter2@127.0.0.1/shop", "%40"),
        ("postgresql://me:hunter2/shop", "must be as in"),
        ("postgres://imcat:hunter2@127.0.0.1:{port}/shop", "password authentication failed"),
    ],
)
def test_a_wrong_url_is_refused_without_its_password(postgres, url, message):
    with pytest.raises(ImcatError, match=message) as caught:
        Database(load_settings(database_url=url.format(port=postgres.port)))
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


@pytest.mark.parametrize("kind", ["sqlite"])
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

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == 40
    with Database(settings) as database, Reader(database) as reader:
        assert len(reader.history("u").items) == reader.revision() == 40


def test_ids_sort_by_their_bytes_and_any_text_comes_back(database, reader):
    ids = ["B", "a", "a b", "a%s", "ab", "é", "😀" * 512]
    add(database, *(Interaction(id_, id_, value=0.1 + 0.2, time=1e9 / 3) for id_ in ids[::-1]))
    item = Item("'; --", {"\0", "é"}, {"n": 2**63 - 1, "text": "\0"})
    put(database, **dict.fromkeys(ids, item))
    assert [user for user, _ in reader.histories()] == ids
    assert reader.items(9, "B") == dict.fromkeys(ids[1:], item)
    assert reader.tagged_among(["a", "z"]) == {"a": True}
    assert reader.interactions("a%s", 1, None)[0][:4] == ("a%s", "like", 0.1 + 0.2, 1e9 / 3)


def test_a_snapshot_is_of_one_moment_and_knows_what_came_later(database, reader):
    add(database, Interaction("u", "old"), Interaction("v", "old"))
    watermark = reader.revision()
    add(database, Interaction("v", "old", "purchase"), Interaction("v", "new"), Interaction("v", "new"))
    with reader.frozen():
        assert reader.standing().accepted == 4
        add(database, Interaction("w", "unseen"))
        assert reader.snapshot(watermark).later == {1: {"new": False}}
    assert reader.count_users() == 3


def test_an_erased_user_stays_so(database, reader):
    add(database, *(rows := [Interaction("u", "a", time=5), Interaction("u", "b", id="1")]))
    for _ in range(2):
        with writing(database) as writer:
            writer.erase("u")
    assert add(database, *rows, Interaction("u", "c")) == (1, 2)
    assert reader.history("u").items == ["c"]


def test_a_lock_has_one_holder_and_a_training_without_it_has_died(database, settings):
    trainings = Trainings(database)
    assert trainings.request().id == trainings.request().id
    with Database(settings) as other, other.lock(LEASE):
        with pytest.raises(BusyError), database.lock(LEASE, 0.01):
            pass
        trainings.start("interval")
        trainings.notice_deaths()
        assert [run[1:3] for run in trainings.recent()] == [("request", "running")]
    eventually(lambda: trainings.notice_deaths() or trainings.recent()[0].state == "failed", 5)
    for _ in range(KEPT + 1):
        trainings.start("command")
    assert len(trainings.recent(2 * KEPT)) == KEPT


@pytest.mark.parametrize("kind", ["postgres"])
def test_broken_connections_are_made_again_but_a_lost_lock_is_an_error(database, reader, postgres):
    add(database, Interaction("u", "a"))
    assert reader.count_users() == 1
    with database.lock("import") as check:
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname ^@ 'store'"
        )
        with pytest.raises(StoreError):
            check()
    add(database, Interaction("u", "b"))
    assert reader.history("u").items == ["a", "b"]


def test_batches_that_go_in_together_are_counted_as_if_in_turn(database, reader):
    like = Interaction
    batches = [
        [like("u", "a"), like("u", "a")],
        [],
        [like("u", "a"), like("v", "a", id="1")],
        [like("w", "b", id="1")],
    ]
    batches += [[like("v", str(n)) for n in range(250)], [like("gone", "a", time=1), like("gone", "b")]]
    with writing(database) as writer:
        writer.erase("gone")
        assert writer.add_batches(batches) == [(1, 1), (0, 0), (1, 1), (0, 1), (250, 0), (1, 1)]
    histories = reader.histories_of(["w", "gone", "v", "u", "gone"])
    assert [len(history.items) for history in histories] == [0, 1, 251, 1, 1]
    assert [fresh.stamp is None for fresh in reader.freshnesses(["u", "nobody", None, "v"])] == [
        False,
        True,
        True,
        False,
    ]
