"""What an import stores and says. How files are read is in test_reading.py."""

import csv
import gzip
from pathlib import Path

import pytest

from imcat.cli.data import import_files
from imcat.core.errors import InputError
from imcat.core.files.reading import Reading
from tests.core.test_reading import file
from tests.processes import imcat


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
    ("content", "message"),
    [
        ("user,item\nu,a\n,b\n", "data.csv, line 3: user is ''.*--skip-bad-rows"),
        ("user,item,rating\nu,a,3\n", "scale in doubt.*--rating-scale"),
        ("user,item,rating\nu,a,1\nu,b,412\n", "scale in doubt"),
        ("user,item,rating\n" + "u,a,5\n" * 50 + "u,b,9\n", "from 5 to 9, which leaves their scale in doubt"),
    ],
)
def test_one_bad_file_stops_them_all(settings, reader, content, message):
    with pytest.raises(InputError, match=message):
        import_files(settings, [file("user,item\nv,z\n", "good.csv"), file(content)])
    assert reader.revision() == 0
    assert reader.history("v").items == []


def test_a_column_that_no_file_has_cannot_be_used(settings):
    with pytest.raises(InputError, match="unknown column 'Whenn'; did you mean When"):
        import_files(settings, [file("user,item,When\nu,a,1\n")], reading=Reading(use=["time=Whenn"]))


def test_bad_rows_can_be_skipped_and_are_written_out_as_text(reader):
    file('user,item,rating\nu,a,5\n=cmd,b,"4,5,"\nu,c\n\nu,d,7\nu,e,4\n')
    said = imcat("import", "interactions", "data.csv", "--skip-bad-rows", "--rating-scale=5").stdout
    assert "3 bad rows were skipped, and are in imcat-bad-rows.csv" in said
    assert reader.history("u").liked == ["a", "e"]
    rows = list(csv.DictReader(Path("imcat-bad-rows.csv").read_text().splitlines()))
    assert [(row["line"], row["row"]) for row in rows] == [
        ("3", '\'=cmd,b,"4,5,"'),
        ("4", "u,c"),
        ("6", "u,d,7"),
    ]
    assert rows[2]["error"] == "the rating 7 is outside the scale, 0 to 5"


@pytest.mark.parametrize(
    ("rows", "out", "message"),
    [
        ("u,a,01/02/2026\nu,b,03/04/2026", "bad.csv", "--dates day-first"),
        ("u,a,soon", "bad.csv", "every row is bad, such as line 2: time is 'soon'"),
        ("u,a,soon", "data.csv", "is being imported"),
    ],
)
def test_skipping_hides_no_doubt_and_harms_no_file(settings, rows, out, message):
    with pytest.raises(InputError, match=message):
        import_files(settings, [path := file(f"user,item,time\n{rows}")], bad_rows=Path(out))
    assert path.read_text().endswith(rows)


def test_standard_input_may_be_gzipped(reader):
    said = imcat("import", "interactions", "-", "--columns=item,user", given=gzip.compress(b"a::u\n")).stdout
    assert said.startswith("standard input (utf-8, separated by '::'), 1 rows: item (item), user (user)")
    assert reader.history("u").liked == ["a"]


def test_the_summary_says_how_interactions_and_items_fit(settings, capsys):
    log, items = file("user,item\nu,a\nu,b\nu,c\nv,c\n"), file("item,tags\na,x\nb,\nd,\n", "items.csv")
    import_files(settings, [log])
    assert (
        "4 new interactions, 0 duplicates; 2 users and 3 items\nThe catalogue is empty"
        in capsys.readouterr().out
    )
    for files, untagged in [
        (([], [items]), "2 items have no tags"),
        (([log],), "1 of these items have no tags"),
    ]:
        import_files(settings, *files)
        said = capsys.readouterr().out
        assert "2 interactions are with 1 items that are not in the catalogue, such as 'c'" in said
        assert f"{untagged}, such as 'b'" in said


def test_a_file_hides_and_shows_items_only_where_it_says_so(settings, reader):
    import_files(settings, items=[file("item,hidden\na,yes\nb,TRUE\nc,0\n")])
    import_files(settings, items=[file("item,hidden,title\na,,A\nb,false,B\n")])
    assert [reader.item(id_).hidden for id_ in "abc"] == [True, False, False]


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
