"""The parsers that we wrote, on seeded random input. `ODDFLOW_FUZZ_ROUNDS` gives a longer run."""

import csv
import io
import json
import os
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from oddflow.connectors.formats.cells import split
from oddflow.connectors.formats.json_cells import scan
from oddflow.connectors.formats.layout import Options
from oddflow.connectors.formats.objects import fields_of
from oddflow.connectors.formats.spelling import learn_columns, tidy
from oddflow.connectors.formats.text import Text, TextReader
from oddflow.connectors.rejects import HeldRejects
from oddflow.core.errors import OddflowError


@pytest.fixture
def chances():
    return map(random.Random, range(int(os.environ.get("ODDFLOW_FUZZ_ROUNDS", "40"))))


def word(chance, letters, most=6):
    return "".join(chance.choices(letters, k=chance.randrange(most)))


def test_cells_are_what_the_csv_module_wrote(chances):
    for chance in chances:
        separator, text = chance.choice(",;\t|"), io.StringIO()
        rows = [[word(chance, 'aé ,;\t|"\n\r') for _ in range(chance.randrange(2, 5))] for _ in range(8)]
        csv.writer(text, delimiter=separator, quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(rows)
        assert split(text.getvalue().encode(), separator).to_lists(5) == rows


def test_any_text_is_split_at_line_ends_and_splits_alike_from_there(chances):
    for chance in chances:
        text, separator = (word(chance, 'a,"" \n\r', 60) + "\n").encode(), chance.choice(", ")
        rows = split(text, separator)
        for row, start in enumerate(rows.starts):
            assert text[:start][-1:] in (b"", b"\n")
            assert split(text[start:], separator).to_lists(99) == rows.to_lists(99)[row:]


def random_value(chance, depth):
    makers = [
        lambda: chance.choice([None, True, False]),
        lambda: chance.randrange(-(10 ** chance.randrange(1, 22)), 99),
        lambda: chance.uniform(-1, 1) * 10 ** chance.randrange(-30, 30),
        lambda: word(chance, 'a"\\:,{}[] \né😀'),
        lambda: [random_value(chance, depth - 1) for _ in range(chance.randrange(3))],
        lambda: random_object(chance, depth - 1),
    ]
    return chance.choice(makers if depth else makers[:4])()


def random_object(chance, depth):
    return {word(chance, 'ab"\\:é', 3): random_value(chance, depth) for _ in range(chance.randrange(4))}


def leaves(record, prefix=""):
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def test_json_cells_are_what_the_json_module_wrote(chances):
    for chance in chances:
        records = [random_object(chance, 3) for _ in range(6)]
        style = {"ensure_ascii": chance.random() < 0.5, "separators": chance.choice([(",", ":"), (" , ", " :\t")])}
        text = "".join(json.dumps(record, **style) + "\n" for record in records)
        columns = {name: field.text().to_pylist() for name, field in fields_of(scan(text.encode(), 6)).items()}
        for row, record in enumerate(records):
            spelled = {
                name: value if isinstance(value, str) else json.dumps(value, **style) for name, value in leaves(record)
            }
            assert {name: cells[row] for name, cells in columns.items() if cells[row] is not None} == spelled


def test_a_number_keeps_its_value_in_any_spelling(chances):
    for chance in chances:
        decimal, unit = chance.choice(".,"), chance.choice(["{}", "{} %", "${}", "{} kWh", " {} "])
        marks = str.maketrans({".": decimal, ",": chance.choice(["", " ", "'", "\u202f", ".,".replace(decimal, "")])})
        minus = chance.choice(["-{}", "\u2212{}", *(["({})", "{}-"] if unit.strip() in ("{}", "${}") else [])])
        values = [Decimal(chance.randrange(-(10**9), 10**9) // 10 ** chance.randrange(9)) / 100 for _ in range(30)]
        cells = [
            unit.format((minus if value < 0 else "{}").format(f"{abs(value):,.2f}".translate(marks)))
            for value in values
        ]
        (column,) = learn_columns(["a"], [[cell.strip() for cell in cells[:10]]], ";")
        assert list(map(Decimal, tidy(pa.array(cells), column).to_pylist())) == values


LOG_LINES = [
    *["10:00:00 INFO ok"] * 12,
    *["", " ", "SELECT 1", "  indented", "panic: no", "Traceback (most recent call last):", '  File "a.py", line 1'],
    *["KeyError: 1", "java.io.IOException: x", "\tat a.B(C.java:1)", "Caused by: y", "\t... 3 more", "é\r"],
]


class NoLayouts:
    def find(self, *_):
        return None

    keep = find


def read_in_pieces(data, sizes, format):
    reader, text = TextReader(Options(format), rejects := HeldRejects(), NoLayouts(), is_live=False), Text("a")
    records, at = [], 0
    try:
        while at < len(data):
            piece, at = data[at : at + (size := next(sizes))], at + size
            reader.add(text, piece, ending := "more" if at < len(data) else "end")
            for block in reader.blocks(text, ending):
                rows = (
                    {name: str(cell) for name, cell in row.items() if cell is not None}
                    for row in block.records.to_pylist()
                )
                records += zip(block.places.tolist(), rows, strict=True)
    except OddflowError as error:
        return str(error)
    return records, sorted(rejects.held)


def test_log_records_lose_no_text_and_do_not_depend_on_the_pieces(chances):
    for chance in chances:
        wrappers = chance.choice(
            [[""], [f"2024-03-05T10:00:00Z std{tag} " for tag in ["out F"] * 9 + ["err F", "out P"]]]
        )
        lines = [chance.choice(wrappers) + chance.choice(LOG_LINES) for _ in range(160)]
        data = "\n".join(lines).encode()
        whole = read_in_pieces(data, iter([len(data)]), "log")
        assert read_in_pieces(data, iter(lambda chance=chance: chance.randrange(1, 500), 0), "log") == whole
        if wrappers == [""]:
            assert " ".join(row["log_line"] for _, row in whole[0]).split() == " ".join(lines).split()


def test_any_bytes_give_the_same_records_or_error_in_any_pieces(chances):
    tokens = [
        b"1",
        b"2.5",
        b"a",
        b",",
        b",",
        b";",
        b"\n",
        b"\n",
        b"\r\n",
        b'"',
        b" ",
        b"\xe9",
        b"-",
        b"10:00:00",
        b"{",
        b"}",
    ]
    for chance in chances:
        data = b"".join(chance.choices(chance.sample(tokens, 7), k=chance.randrange(1, 900)))
        format = chance.choice([None, "csv"])
        whole = read_in_pieces(data, iter([len(data)]), format)
        assert read_in_pieces(data, iter(lambda chance=chance: chance.randrange(1, 300), 0), format) == whole
