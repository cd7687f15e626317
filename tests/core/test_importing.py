import csv
import gzip
import io
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from imcat.cli.data import import_files
from imcat.core.catalogue import Item
from imcat.core.errors import InputError
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.table import Table


def file(text, name="data.csv"):
    path = Path(name)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(("top", "liked", "seen"), [(5, 4, 3.5), (10, 8, 7), (100, 80, 79), (1, 1, 0)])
def test_a_rating_is_liked_from_four_fifths_of_the_top(settings, reader, capsys, top, liked, seen):
    import_files(settings, [file(f"user,item,rating\nu,a,{top}\nu,b,{liked}\nu,c,{seen}\n")])
    history = reader.history("u")
    assert (history.liked, history.items) == (["a", "b"], ["a", "b", "c"])
    assert f"{0.8 * top:g} or more out of {top} count as liked" in capsys.readouterr().out


def test_flags_change_the_rule_and_it_then_holds(settings, reader):
    import_files(settings, [file("user,item,rating\nu,a,4\nu,b,5\n")], rating_scale=7, liked_from=5)
    import_files(settings, [file("user,item,rating\nu,c,5\nu,d,4\n")])
    assert reader.history("u").liked == ["b", "c"]
    with pytest.raises(InputError, match="out of 7, not 10"):
        import_files(settings, [file("user,item,rating\nu,e,9\n")], rating_scale=10)
    with pytest.raises(InputError, match="line 2: the rating 9 is outside the scale"):
        import_files(settings, [file("user,item,rating\nu,e,9\n")])


def test_counts_are_not_ratings(settings, reader):
    import_files(settings, [file("user,item,plays\nu,a,1\nu,b,500\n")])
    assert reader.history("u").liked == ["a", "b"]
    assert reader.rule() is None


@pytest.mark.parametrize(
    "content",
    [
        "user,item\n007,NA\n",
        "\ufeffMovie ID,user_id\r\nNA,007\r\n\r\n",
        '"userId", "productId", "note"\n"007", "NA", "a,\nb"',
        "customer,sku,event,timestamp\n007,NA,Purchase,2026-01-01\n",
    ],
)
def test_usual_headers_are_understood_and_ids_stay_text(settings, reader, content):
    import_files(settings, [file(content)])
    assert reader.history("007").liked == ["NA"]


def test_gzip_and_named_columns(settings, reader):
    import_files(settings, [file(gzip.compress(b"a,u,5\nb,u,1\n"), "x.csv.gz")], columns="item,user,rating")
    history = reader.history("u")
    assert (history.liked, history.items) == (["a"], ["a", "b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user;item\nu;a\n", "separated by ';'"),
        ("1,2,5\n", "no user column among '1', '2', '5'.*--columns"),
        ("user,book,movie\nu,a,b\n", "both 'book' and 'movie' could be the item"),
        ("user,item\nu,a\nu\n", "line 3: 1 fields"),
        ("user,item\nu,a\n,b\n", "line 3: user is '': an id cannot be empty"),
        ('user,item\nu,a\nu,"b\nu,c\n', "line 3: not valid CSV"),
        ("user,item,rating\nu,a,5\nu,b,good\n", "line 3: rating is 'good': not a number"),
        ("user,item,rating\nu,a,5\nu,b,\n", "line 3: the rating is empty"),
        ("user,item,rating\nu,a,3\n", "scale in doubt.*--rating-scale"),
        ("user,item,rating\nu,a,1\nu,b,412\n", "scale in doubt"),
        ("user,item,type\nu,a,wish\n", "line 2: type is 'wish': the types are view"),
        ("user,item,time\nu,a,01/02/2026\n", "line 2: time is '01/02/2026'"),
        ("user,item\nu,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause_and_nothing_is_stored(settings, reader, content, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        import_files(settings, [file("user,item\nv,z\n", "good.csv"), file(content)])
    assert reader.revision() == 0
    assert reader.history("v").items == []


def test_a_missing_file_is_named(settings):
    with pytest.raises(InputError, match=r"cannot read gone\.csv: No such file"):
        import_files(settings, [Path("gone.csv")])


def test_a_dry_run_and_a_second_import_change_nothing(settings, reader, capsys):
    files = [file("user,item,rating\nu,a,5\n")], [file("item,tags\na,x\n", "items.csv")]
    import_files(settings, *files, dry_run=True)
    assert "1 new interactions" in capsys.readouterr().out
    assert (reader.revision(), reader.rule(), reader.snapshot().tags) == (0, None, {})
    import_files(settings, *files)
    revision = reader.revision()
    import_files(settings, *files)
    assert "0 new interactions, 1 duplicates" in capsys.readouterr().out
    assert reader.revision() == revision


def test_both_shapes_of_item_file_merge():
    listed = file('movieId,title,genres,year\n1,"Up, Up","Comedy|Rock, Pop",1999\n')
    logged = file('userId,movieId,tag,timestamp\n5,1,COMEDY ,9\n6,1,"dry, witty",9\n6,2,sad,9\n', "tags.csv")
    catalogue = read_catalogue(ItemFile(Table(path)) for path in (listed, logged))
    assert vars(catalogue["1"]) == vars(Item()) | {
        "title": "Up, Up",
        "tags": {"comedy", "rock, pop", "dry, witty"},
        "attributes": {"year": "1999"},
    }
    assert catalogue["2"].tags == {"sad"}


def test_a_bare_id_is_the_key_and_commas_can_join_tags():
    [(id_, item)] = ItemFile(Table(file('id,artist,tags\n7,Nina,"jazz, soul"\n')))
    assert (id_, item.tags, item.attributes) == ("7", {"jazz", "soul"}, {"artist": "Nina"})


ids = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=8)


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(ids, ids), min_size=1, max_size=5))
def test_any_id_survives_a_file(pairs):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([("user", "item"), *pairs])
    assert [row[:2] for row in InteractionFile(Table(file(text.getvalue())))] == pairs
