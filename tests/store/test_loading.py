"""An import goes in by many transactions, and is seen all at once or never."""

import subprocess
import tempfile
import time
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import event

from bench.harness import IMCAT, eventually
from imcat.cli.data import import_files
from imcat.core import sorting
from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.interactions import FIVE_STARS, Interaction
from imcat.core.store import writing
from imcat.core.store.loading import Load
from tests.core.test_reading import file


def stored(database, table="interactions"):
    with database.connect() as connection:
        return connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()


def visible(reader):
    recent = reader.recent_histories(time.time() - 60, time.time() + 60, 100)
    found = {user: history.items for user, history in reader.histories()}
    assert {user: history.items for user, history in recent} == found
    assert (reader.count_users(), reader.first_user()) == (len(found), min(found, default=None))
    for user in "uvw":
        assert [row.item for row in reader.interactions(user, 9, None)][::-1] == found.get(user, [])
        assert reader.history(user).items == found.get(user, [])
    return found


@pytest.fixture
def meanwhile(monkeypatch):
    """Takes what to do once an import's rows are in, but not yet revealed."""

    def arrange(action):
        def add(load, table):
            yield from usual(load, table)
            action()

        monkeypatch.setattr(Load, "add", add)

    usual = Load.add
    return arrange


def write(database, *rows):
    with writing(database) as writer:
        return writer.add_interactions(rows).accepted


def test_nothing_shows_until_all_does_and_then_caches_know(settings, database, reader, meanwhile):
    write(database, Interaction("u", "old"))
    before, seen = (reader.revision(), reader.freshness("u")), []
    meanwhile(
        lambda: seen.append((stored(database), visible(reader), (reader.revision(), reader.freshness("u"))))
    )
    import_files(settings, [file("user,item\nv,c\nu,b\nu,a\n")])
    assert seen == [(4, {"u": ["old"]}, before)]
    assert visible(reader) == {"u": ["old", "b", "a"], "v": ["c"]}
    assert reader.revision() > before[0]
    assert reader.freshness("u") != before[1]


def test_no_two_imported_users_share_a_cache_key(settings, reader):
    import_files(settings, [file("user,item\nu,a\nv,b\n")])
    assert len({reader.freshness(user).stamp for user in "uvw"}) == 3


@pytest.mark.parametrize("ending", [None, OSError, KeyboardInterrupt])
def test_a_live_write_of_the_same_interaction_outlasts_the_import(
    settings, database, reader, meanwhile, ending
):
    def interfere():
        assert write(database, Interaction("u", "a"), Interaction("w", "c", id="7")) == 2
        if ending:
            raise ending

    meanwhile(interfere)
    with pytest.raises(ending) if ending else nullcontext():
        import_files(settings, [file("user,item,event_id\nu,a,\nv,b,\nu,c,7\n")])
    assert visible(reader) == {"u": ["a"], "w": ["c"]} | ({} if ending else {"v": ["b"]})
    meanwhile(lambda: None)
    import_files(settings, [file("user,item\nu,a\n")])
    assert stored(database) == stored(database, "users") == 3 - bool(ending)


def test_a_user_who_is_erased_during_an_import_stays_so(settings, database, reader, meanwhile):
    def erase():
        with writing(database) as writer:
            writer.erase("u")

    meanwhile(erase)
    import_files(settings, [file("user,item\nu,a\nv,b\n")])
    assert (visible(reader), stored(database)) == ({"v": ["b"]}, 1)


def test_an_item_that_is_edited_during_an_import_keeps_both_changes(settings, database, reader, meanwhile):
    def edit():
        with writing(database) as writer:
            writer.edit_items([("a", lambda _: Item("Live", {"y"}, hidden=True))])

    meanwhile(edit)
    import_files(settings, [file("user,item\nu,a\n")], [file("item,tags\na,x\nb,x\n", "items.csv")])
    assert [reader.item(id_) for id_ in "ab"] == [Item("Live", {"x", "y"}, hidden=True), Item(tags={"x"})]


def test_a_scale_that_is_set_meanwhile_holds(settings, database, reader, meanwhile):
    def rate():
        with writing(database) as writer:
            writer.set_rule(FIVE_STARS)

    meanwhile(rate)
    with pytest.raises(InputError, match="rating 10 is outside the scale, 0 to 5"):
        import_files(settings, [file("user,item,rating\nu,a,10\n")])
    assert (visible(reader), stored(database)) == ({}, 0)


def test_a_killed_import_leaves_nothing_to_see_and_can_be_run_again(settings, database, reader, capsys):
    path = file("user,item\n" + "".join(f"{n % 997},{n}\n" for n in range(100_000)))
    with subprocess.Popen([IMCAT, "import", "interactions", path]) as process:
        eventually(lambda: stored(database))
        assert write(database, Interaction("u", "a")) == 1
        process.kill()
    assert 1 < stored(database) < 100_000
    assert visible(reader) == {"u": ["a"]}
    assert {found.suffix for found in settings.home.iterdir()} <= {".db", ".db-wal", ".db-shm", ".lock"}
    import_files(settings, [path])
    assert "100,000 new interactions, 0 duplicates; 997 users" in capsys.readouterr().out
    assert sum(len(history.items) for _, history in reader.histories()) == 100_001


def test_trending_reads_by_its_index(database, reader, kind):
    statements = []
    event.listen(
        database.backend.engine, "before_cursor_execute", lambda *given: statements.append(given[2:4])
    )
    list(reader.recent_histories(1, 2, 3))
    [(sql, parameters)] = statements
    with database.connect() as connection:
        plan = connection.exec_driver_sql(f"EXPLAIN {'QUERY PLAN' * (kind == 'sqlite')} {sql}", parameters)
        assert "ix_interactions_recent" in str(plan.all())


@pytest.mark.parametrize("distinct", [1, 50, 10**6])
def test_rows_come_back_sorted_in_small_parts(monkeypatch, distinct):
    monkeypatch.setattr(sorting, "_RUN_BYTES", 20_000)
    keys = [f"{'aé😀'[n % 3]}{n}" for n in np.random.default_rng(0).integers(distinct, size=20_000)]
    with tempfile.TemporaryFile() as scratch:
        sorter = sorting.Sorter(scratch)
        for batch in pa.table({"key": keys}).to_batches(300):
            sorter.add(batch)
        parts = list(sorter)
    assert [row for part in parts for row in part["row"].to_pylist()] == sorted(
        range(20_000), key=keys.__getitem__
    )
    assert max(map(len, parts)) <= 2500 + 20_000 // distinct
