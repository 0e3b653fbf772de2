import csv
import io
import random
import re

import pyarrow as pa
import pytest

from oddflow.connectors.formats.cells import split
from oddflow.connectors.formats.json_numbers import are_json_numbers
from oddflow.connectors.formats.spelling import JSON_NUMBER
from oddflow.core.errors import OddflowError

CLEAN = "id,city,load\n007,Köln,1234.5\n008,Bonn,-0.25\n009,Ulm,17\n"
EXPECTED = list(csv.DictReader(io.StringIO(CLEAN)))
SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": CLEAN.replace("1234", "1\u00a0234"),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "units": re.sub(r"(\d)\n", r"\1 kW\n", CLEAN),
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Load report\nExported,2024-01-05\n\n" + CLEAN,
    "padded titles": "Load report,,\n,,\n" + CLEAN,
    "comments": "# one\n# two, three, four\n" + CLEAN,
    "declared": "sep=;\n" + SEMICOLONS,
    "units row": CLEAN.replace("load\n", "load\n,,kW\n"),
    "no units": CLEAN.replace("load\n", "load\n-,,-\n"),
    "rare units": CLEAN.replace("load\n", "load\n#,,1/min\n"),
    "two rows of units": CLEAN.replace("load\n", "load\n,,mg/dL\n,,Avg\n"),
    "many empty rows": ",,\r\n" * 1_000_000 + CLEAN,
    "many empty rows below a title": "Load report" + "\n" * 3_000_000 + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n008", "\n\n,,\n  \n008") + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": re.sub(r"(\d)\n", r"\1,\n", CLEAN),
}


@pytest.mark.parametrize("name", ["data.csv", "data"])
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(files, name, content):
    reading = files.read(name, content)
    assert (reading.fields, reading.rejected) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("1.5,2\n3,4\n5,6\n", {"column_1": "1.5", "column_2": "2"}),
        ("a,NaN\nb,4\nc,6\n", {"column_1": "a", "column_2": "NaN"}),
        ("run,error\nb,4\nc,6\n", {"run": "b", "error": "4"}),
        ("2024-01-01 10:00:00,5\n2024-01-01 10:00:01,6\n", {"column_1": "2024-01-01 10:00:00", "column_2": "5"}),
        ("7\n8\n9\n", {"column_1": "7"}),
        ("level\n7\n8\n", {"level": "7"}),
        ("level\n7,5\n8,25\n9\n", {"level": "7.5"}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": "1.5", "column_2": "2.5"}),
        ("0,1,2\n0.5,0.1,0.2\n0.3,0.1,0.7\n", {"0": "0.5", "1": "0.1", "2": "0.2"}),
        ("area,2019,2020\nnorth,5,7\nsouth,8,1\n", {"area": "north", "2019": "5", "2020": "7"}),
        (",a,a\n0,1.5,2\n1,3,4\n", {"column_1": "0", "a": "1.5", "a_2": "2"}),
        ("a,b\nr1,1.5,2\nr2,3,4\n", {"column_1": "r1", "a": "1.5", "b": "2"}),
        ("user,action\nann,login\nbob,logout\n", {"user": "ann", "action": "login"}),
        ("ip;n\n192.168.100.200;1,5\n", {"ip": "192.168.100.200", "n": "1.5"}),
        ("a;b\n1.234;2.345\n", {"a": "1.234", "b": "2.345"}),
        ("a;b\n1.234;2,5\n", {"a": "1234", "b": "2.5"}),
        ('size,n\n5" disk,1\n"Big" Joe,2\n', {"size": '5" disk', "n": "1"}),
    ],
)
@pytest.mark.parametrize("name", ["data.csv", "data"])
def test_header_and_first_record(files, name, content, first):
    reading = files.read(name, content)
    assert (reading.fields[0], reading.rejected) == (first, [])


def test_a_guess_about_commas_is_reported(files):
    reading = files.read("a.tsv", "a\tb\n1,234\t5\n987\t6\n")
    assert reading.fields[0]["a"] == "1234"
    assert "1,234 read as 1234" in reading.notes


def test_late_surprises_cost_at_most_their_own_row(files):
    tail = b"ERR;2,5\n1;2;3\nalone\na;b\n\xe9;4\nTotal;900\n"
    reading = files.read("a.csv", b"a;b\n" + b"1;2\n" * 300 + tail)
    assert reading.fields[300:] == [{"a": "ERR", "b": "2.5"}, {"a": "é", "b": "4"}]
    assert reading.records[300]["b"] == "2,5"
    assert [(entry["line"], entry["record"]) for entry in reading.rejected] == [
        (303, "1;2;3"),
        (304, "alone"),
        (305, "a;b"),
        (307, "Total;900"),
    ]


def test_a_late_minus_after_a_number(files):
    assert files.read("a.csv", "a,b\n" + "1,2\n" * 300 + "3,4.5-\n").fields[-1] == {"a": "3", "b": "-4.5"}


def test_a_placeholder_in_the_first_record_is_no_unit(files):
    assert len(files.read("a.csv", "a,b\noffline,offline\n" + "1,2\n" * 5).fields) == 6


def test_a_first_record_that_may_be_units_is_kept(files):
    reading = files.read("a.csv", "\nname,a,b\nfan,offline,timeout\n" + "pump,2,3\n" * 20)
    assert len(reading.records) == 20
    assert [(entry["line"], entry["record"]) for entry in reading.rejected] == [(3, "fan,offline,timeout")]


@pytest.mark.parametrize("above", ["a,b\n" + "1,2\n" * 20, "1,2\n", "a;b\n1;2\n", "ann,in\nbob,out\ncid,in\n"])
def test_records_above_another_table_are_rejected_and_kept(files, above):
    reading = files.read("a.csv", "\n" + above + "w,x,y,z\n" + "1,2,3,4\n" * 200)
    assert len(reading.fields) == 200
    assert [(entry["line"], entry["record"]) for entry in reading.rejected] == list(enumerate(above.split(), 2))


@pytest.mark.parametrize(("saved", "named"), [("shift_jis",) * 2, ("iso2022_jp",) * 2, ("utf-16", "shift_jis")])
def test_a_named_encoding_yields_only_to_a_byte_order_mark(files, saved, named):
    reading = files.read("a.csv", "site,n\n東京,1\n表,2\n".encode(saved), encoding=named)
    assert [row["site"] for row in reading.fields] == ["東京", "表"]


@pytest.mark.parametrize("name", ["klingon", "base64", "idna"])
def test_an_unknown_encoding_is_named(files, name):
    with pytest.raises(OddflowError, match=f"unknown encoding '{name}'"):
        files.read("a.csv", CLEAN, encoding=name)


def test_a_vast_cell_passes_through_whole_and_is_modelled_by_its_beginning(files):
    reading = files.read("a.csv", "a,b\n1,x\n2," + "é" * 100_000)
    assert [len(row["b"]) for row in reading.fields + reading.records] == [1, 65_536, 1, 100_000]


def test_total_may_be_a_category(files):
    assert len(files.read("a.csv", "kind,n\nTotal,5\nPartial,2\n").fields) == 2


@pytest.mark.parametrize("rest", ["5,z\n", '5,"z"\n'])
def test_an_unclosed_quote_names_its_line(files, rest):
    with pytest.raises(OddflowError, match=r"a\.csv:3: unclosed quote"):
        files.read("a.csv", 'a,b\n1,x\n3,"y\n' + rest)


def random_rows(seed):
    rng = random.Random(seed)
    return [[str(row), *("".join(rng.choices('ab é,"\n', k=rng.randrange(5))) for _ in range(2))] for row in range(60)]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(5))
def test_splitting_agrees_with_the_csv_module(seed):
    rows = random_rows(seed)
    assert split(as_csv(rows).encode(), ",").to_lists(3) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("size", [7, 64, 10_000])
def test_any_division_of_the_bytes_gives_the_same_records(files, size, encoding):
    rows = random_rows(0)
    data = ("Title\n" + as_csv([["n", "a", "b"], *rows[:30], ["1", "ragged"], *rows[30:]])).encode(encoding)
    reading = files.feed(data, size, "csv")
    assert [list(row.values()) for row in reading.records] == rows
    assert all(data.split(b"\n")[place - 1].startswith(b"%d," % row) for row, place in enumerate(reading.places))
    assert [entry["record"] for entry in reading.rejected] == ["1,ragged"]


def test_the_number_kernel_agrees_with_the_pattern():
    rng = random.Random(0)
    cells = ["".join(rng.choices("0019-+.eE", k=rng.randrange(7))) for _ in range(20_000)] + ["1" * 15, "1" * 16]
    assert are_json_numbers(pa.array(cells)[1:]).tolist() == [bool(re.match(JSON_NUMBER, cell)) for cell in cells[1:]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "a,b\n1,2\n3," + "x" * (17 << 20), "limit of 16 MiB"),
        (lambda: 'a,b\n1,2\n3,"' + ("x" * 999 + "\n") * 20_000, ":3: unclosed quote"),
        (lambda: ",".join(f"c{index}" for index in range(10_001)), "limit of 10,000"),
    ],
)
def test_limits(files, content, message):
    with pytest.raises(OddflowError, match=message):
        files.read("a.csv", content())
