"""Files as people save them give what a clean one does, or an error that names the cause."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from imcat.core.errors import InputError, TooLargeError
from imcat.core.files.batches import ROWS
from imcat.core.files.columns import INTERACTIONS, ITEMS
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.reading import Reading
from imcat.core.files.source import Source
from imcat.core.files.table import Table

WHEN = datetime(2026, 3, 14, 21, 30, tzinfo=UTC)
CLEAN = "user,item,rating,time\n007,NA,4.1,2026-03-14T21:30:00Z\nZoë,12,2,2026-03-14T21:30:00Z\n"
EXPECTED = [("007", "NA", "rating", 4.1, WHEN.timestamp()), ("Zoë", "12", "rating", 2, WHEN.timestamp())]
RECORDS = [
    {"userId": "007", "sku": "NA", "rating": 4.1, "ts": 1773523800},
    {"ts": 1773523800.0, "sku": 12, "userId": "Zoë", "rating": "2", "more": {"a": [1]}},
]


def file(content, name="data.csv"):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(content, usual, **options):
    return Table(Source(file(content), Reading(**options)), usual, Reading(**options))


def log(content, **options):
    return [row[:5] for row in InteractionFile(table(content, INTERACTIONS, **options))]


def catalogue(*contents, **options):
    files = (ItemFile(table(content, ITEMS, **options)) for content in contents)
    return {id_: entry.item for id_, entry in read_catalogue(files).items()}


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cell, style in formats:
        sheet[cell].number_format = style
    book.save(content := io.BytesIO())
    return content.getvalue()


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


SHEET = [
    ["Ratings, March"],
    [],
    ["Customer ID", "Product", "Stars", "Order date"],
    [7, "NA", 4.1, WHEN.replace(tzinfo=None)],
    [],
    ["Zoë ", 12.0, "2", WHEN.replace(tzinfo=None)],
]
SAME = {
    **{
        f"separated by {mark}": CLEAN.replace(",", mark)
        for mark in ("\t", ";", "|", "::", ", ", " , ", " ; ")
    },
    **{
        f"lines end in {end!r}": CLEAN.replace("\n", end)
        for end in ("\r\n", "\r", ",\n", " \n", "\n\n", "\n,,,\n \n")
    },
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line end": CLEAN.strip(),
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "a title": "Ratings; by user, item\nCustomer,Acme\n\n" + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace("4.1", "4,1"),
    "other names": CLEAN.replace("user,item,rating,time", " Visitor ,BOOK_ID,Rating (1-5),Created At"),
    "RecBole": CLEAN.replace(
        "user,item,rating,time", "user_id:token,item_id:token,rating:float,timestamp:float"
    ).replace(",", "\t"),
    "two files joined": CLEAN.replace("Z\nZoë", "Z\nuser,item,rating,time\nZoë"),
    "a pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "a JSON array": json.dumps(RECORDS, indent=2),
    "Parquet": as_parquet(
        user=pa.array(["007", "Zoë"]).dictionary_encode(),
        item=["NA", "12"],
        rating=pa.array([4.1, 2], pa.float32()),
        time=pa.array([WHEN] * 2, pa.timestamp("ns", "+08:00")),
        other=[b"\xff", None],
    ),
    "xlsx": workbook([("A4", "000")], Notes=[["Read me"]], Data=SHEET),
}


@pytest.mark.parametrize("name", SAME)
def test_it_reads_as_the_clean_file_does(name):
    assert log(SAME[name]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.partition("\n")[2], {"columns": "user,item,rating,time"}),
        (CLEAN, {"columns": "user,item,rating,time"}),
        (CLEAN.replace("user,item", "Kunde,Artikel"), {"use": ["user=kunde", "item=Artikel"]}),
        (CLEAN.replace("\n", ",x\n").replace("time,x", "time,product"), {"use": ["item=item"]}),
        (CLEAN.replace("\n", ",x\n").replace("time,x", "time,type"), {"use": ["type="]}),
        (CLEAN.encode("mac-roman"), {"encoding": "mac-roman"}),
        (workbook([("A4", "000")], Old=SHEET[:3], New=SHEET), {"sheet": "New"}),
    ],
    ids=range(7),
)
def test_an_option_settles_what_the_file_leaves_open(content, options):
    assert log(content, **options) == EXPECTED


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "1773523800",
            "1773523800000",
            "1773523800000000",
            "1.7735238E+09",
            "46095.8958333",
            "20260314213000",
        ),
        *(
            "2026-03-15T05:30:00+08:00",
            "2026-03-14 21:30:00 UTC",
            "2026/03/14 21:30",
            "2026-03-14 21:30:00+00",
        ),
        *(
            "14.03.2026 21:30",
            "3/14/2026 9:30:00 PM",
            "3/14/26 21:30",
            "14-Mar-2026 21:30",
            "14/Mar/2026:22:30:00 +0100",
        ),
        *(
            "March 14th, 2026 at 9:30 p.m.",
            "Sat, 14 Mar 2026 21:30:00 GMT",
            "Sat Mar 14 2026 16:30:00 GMT-0500 (CDT)",
        ),
    ],
)
def test_spellings_of_a_time(spelling):
    assert [row[4] for row in log(f'user,item,time\nu,a,"{spelling}"\nu,b,NULL\n')] == [
        WHEN.timestamp(),
        None,
    ]


@pytest.mark.parametrize(
    ("column", "first", "last", "options", "expected"),
    [
        ("date", "03/04/2026", "13/04/2026", {}, datetime(2026, 4, 3, tzinfo=UTC).timestamp()),
        ("date", "03/04/2026", "04/13/2026", {}, datetime(2026, 3, 4, tzinfo=UTC).timestamp()),
        (
            "date",
            "03/04/26",
            "03/04/26",
            {"dates": "day-first"},
            datetime(2026, 4, 3, tzinfo=UTC).timestamp(),
        ),
        ("count", "1,250", "2,5", {}, 1.25),
        ("count", "1,250", "1,250,000", {}, 1250),
        ("count", "1.250", "3", {"decimal": "comma"}, 1250),
    ],
)
def test_a_value_far_down_a_column_says_how_to_read_the_first(column, first, last, options, expected):
    rows = log(f"user;item;{column}\n" + f"u;a;{first}\n" * (ROWS + 1) + f"u;a;{last}\n", **options)
    assert expected in rows[0][3:]


def test_the_encoding_may_show_only_far_down():
    assert log(("user,item\n" + "u,a\n" * 100_000 + "u,café\n").encode("cp1252"))[-1][1] == "café"


FAULTS = [
    ("", "is empty"),
    (" \n\n", "is empty"),
    ("1;2;5\n", "no user column among '1', '2', '5'.*--use user=COLUMN.*--columns"),
    ("user,book,movie\nu,a,b\n", "both 'book' and 'movie' could be the item. Pass --use 'item=book'"),
    ("user,user_id,item\nu,1,b\n", "both 'user' and 'user_id'"),
    ("user,item\nu,a\nu\n", "line 3: 1 fields in 'u'"),
    ("user,item\nu,a,b\n", "line 2: 3 fields"),
    ('Title\n\nuser,item,note\nu,a,"two\nlines"\n,b,\n', "line 6: user is '': an id cannot be empty"),
    ("user,item\n" + "u,a\n" * 5000 + "u,\\N\n", "line 5002: item is .*missing value"),
    ("user,item\nu,9.78031E+12\n", "rounded as a number"),
    ('user,item\nu,a\nu,"b\nu,c\n', "line 3: not valid CSV"),
    ("user,item,rating\nu,a,5\nu,b,good\n", "line 3: rating is 'good': not a number"),
    ("user,item,rating\nu,a,5\nu,b,\n", "line 3: the rating is empty"),
    ("user,item,rating\nu,a,-1\n", "line 2: the rating -1 is outside"),
    ("user,item,count\nu,a,1e999\n", "too large"),
    ("user,item,type\nu,a,wish\n", "line 2: type is 'wish': the types are view"),
    (
        "user,item,time\nu,a,01/01/2026\nu,a,01/02/2026\n",
        "line 3: .*--dates day-first or --dates month-first",
    ),
    ("user,item,time\nu,a,14/03/26\n", "--dates day-first or --dates year-first"),
    ("user,item,time\nu,a,13/02/2026\nu,a,14/02/2026\nu,a,02/15/2026\n", "line 4: .*format, day-first"),
    ("user,item,time\nu,a,2026-01-01\nu,a,2026-01-02\nu,a,1773523800\n", "line 4: .*format, ISO"),
    ("user,item,time\nu,a,2026-01-01 12:00 EST\n", "line 2: .*not a time"),
    ("user;item;count\nu;a;1.250\n", "line 2: count is '1.250'.*--decimal"),
    (("user,item\n" + "u,é\n" * 100_000).encode() + b"u,\xe9\n", "not utf-8 throughout.*--encoding"),
    (gzip.compress(CLEAN.encode())[:-9], "cannot read data.csv"),
    ('{"user": 1, "item": 2}\n{"user": 1,\n', "line 2: not a JSON object"),
    ('{"user": 1, "item": 2}\n' + "[" * 100_000, "line 2: not a JSON object"),
    ('{"user": "\\ud800", "item": 2}\n', "line 1: not a JSON object"),
    ('[{"user": 1, "item": 2}, {"user": 1}]', "record 2: item is ''"),
    (as_parquet(user=[1.0, None], item=[1, 2]), "row 2: user is ''"),
    (as_parquet(user=[b"\xff"], item=[1]), "column 'user', cannot be read"),
    (SAME["Parquet"][:-20], "cannot be read as Parquet"),
    (workbook(A=SHEET, B=SHEET), "sheets 'A', 'B' could each be meant; pass --sheet"),
    (workbook(A=[["user", "item"], [], [1, 1234567890123456789]]), "row 3: .*rounded"),
    (workbook(A=[["user", "item"], [1, "#N/A"]]), "row 2: .*missing value"),
    (zipped("data.csv", CLEAN), "unpack it"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old or encrypted Excel"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named(content, message):
    with pytest.raises(InputError, match=message):
        log(content)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"user,item\n" + b"u,a\n" * 100_000),
        zipped("xl/workbook.xml", " " * 400_000),
        as_parquet(user=pa.repeat("u" * 500, 1000), item=range(1000)),
    ],
    ids=["gzip", "xlsx", "Parquet"],
)
def test_the_limit_is_on_what_a_file_unpacks_to(content):
    assert len(content) < 10_000
    with pytest.raises(TooLargeError, match="over 100,000 bytes"):
        log(content, limit=100_000)


def test_a_number_is_the_same_id_in_every_format():
    files = [
        '{"user": 12345678901, "item": 7.0}',
        as_parquet(user=[12345678901.0], item=[7]),
        workbook(A=[["user", "item"], [12345678901, 7.0]]),
    ]
    assert {log(content)[0][:2] for content in files} == {("12345678901", "7")}
    assert (
        log('{"user": 1, "item": 123456789012345678901234567890}')[0][1] == "123456789012345678901234567890"
    )


ids = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=8)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(ids, ids), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_id_survives_a_file(pairs, separator):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, delimiter=separator).writerows([("user", "item"), *pairs])
    assert [row[:2] for row in log(text.getvalue())] == pairs


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from(sorted(SAME)), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused(name, where, cut, noise):
    content = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    damaged = content[: (place := int(where * len(content)))] + noise + content[place + cut :]
    try:
        outcome = all(user and item for user, item, *_ in log(damaged))
    except InputError as error:
        outcome = "data.csv" in str(error)
    assert outcome


def test_both_shapes_of_item_file_merge():
    items = catalogue(
        'movieId,title,genres,year\n1,"Up, Up","Comedy|Rock, Pop",1999\n',
        'userId,movieId,tag,timestamp\n5,1,ＣＯＭＥＤＹ ,9\n6,1,"dry,  witty",9\n6,2,witty,9\n',  # noqa: RUF001
    )
    assert (items["1"].title, items["1"].attributes) == ("Up, Up", {"year": "1999"})
    assert [item.tags for item in items.values()] == [{"comedy", "rock, pop", "dry, witty"}, {"witty"}]


@pytest.mark.parametrize(
    "content",
    [
        *(
            f'id,tags\n7,"{cell}"\n'
            for cell in ("jazz, Soul", "jazz;soul;", "['jazz', 'soul']", "{jazz,soul}")
        ),
        'id,genres\n7,"[{""id"": 1, ""name"": ""Jazz""}, {""name"": ""Soul""}]"\n',
        'id,artist,Genre\n7,Nina,"Jazz, Soul"\n8,Ray,Soul\n',
        "item_id:token\tclass:token_seq\n7\tJazz Soul\n",
        'sku\ttitle\ttags\n7\t"Weird" Al\tjazz|soul\n',
        'sku\ttitle\ttags\n6\t"12 inch\tx\n7\t7"\tjazz|soul\n',
        '{"item": 7, "tags": ["Jazz", "soul"]}',
        as_parquet(item=[7], categories=[["jazz", "soul"]]),
    ],
    ids=range(11),
)
def test_spellings_of_a_list_of_tags(content):
    assert catalogue(content)["7"].tags == {"jazz", "soul"}


def test_a_category_is_a_tag_and_an_attribute():
    item = catalogue('sku,category\na,"Home, Garden"\nb,Toys\n')["a"]
    assert (item.tags, item.attributes) == ({"home, garden"}, {"category": "Home, Garden"})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.249,5", "4,25", "n/a", "ask"], ["1249.5", "4.25", None, "ask"]),
        (["$1,249.50", "$4"], ["1249.50", "4"]),
        (["$4", "5 €"], ["$4", "5 €"]),
        (["007", "1e3"], ["007", "1e3"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["14.03.1966", "01.02.2026 09:30"], ["1966-03-14", "2026-02-01T09:30:00+00:00"]),
        (["NA", "EU", "\\N", "['S', 'M']"], ["NA", "EU", None, ["S", "M"]]),
    ],
)
def test_attributes_are_kept_so_that_rules_can_compare_them(cells, expected):
    items = catalogue("sku;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    assert [item.attributes.get("x") for item in items.values()] == expected


def test_an_item_as_http_takes_it():
    item = catalogue(
        '{"item": 1, "title": "A", "attributes": {"price": 1.250, "sale": true, "sizes": [1, 2]}}'
    )["1"]
    assert (item.title, item.attributes) == ("A", {"price": "1.25", "sale": "true", "sizes": ["1", "2"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,book_id,title\n1,2,A\n", "both 'id' and 'book_id'"),
        ("1,Film,Drama\n2,Book,Crime\n", "no item column"),
        ("sku,price,price\na,1,2\n", "two columns called 'price'"),
        ('sku,price\na,"1,250"\n', "line 2: price is '1,250'.*--decimal"),
        ("sku,title,price\na,A,1\nTotal,,1\n", "line 3: 'Total' looks like a row of totals"),
        ("sku,hidden\na,perhaps\n", "true or false"),
        (f"sku,tags\na,{'x' * 600}\n", "line 2: an item has at most 512 characters in a tag"),
    ],
    ids=range(7),
)
def test_a_fault_in_an_item_file_is_named(content, message):
    with pytest.raises(InputError, match=message):
        catalogue(content)
