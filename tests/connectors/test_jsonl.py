import json
import math

import pytest

from oddflow.core.errors import OddflowError

MIXED = (
    b'{"a": 1, "b": {"c": "2024-01-01", "d": [1, 2]}}\r\n'
    b"\n"
    b"not json\n"
    b'{"a": 2.5, "b": null, "late": " caf\xe9 "}\n'
    b"[1]\n"
    b'{"a": 1} {"a": 2}\n'
    b'{"a": Infinity, "b": {"c": "\\ud800"}}'
)


@pytest.mark.parametrize("size", [3, 50, 1000])
def test_a_record_means_the_same_whatever_shares_its_block(files, size):
    reading = files.feed(MIXED, size, "jsonl")
    assert [{key: value for key, value in row.items() if value is not None} for row in reading.fields] == [
        {"a": 1, "b.c": "2024-01-01", "b.d": "[1, 2]"},
        {"a": 2.5, "late": "café"},
        {"a": math.inf, "b.c": "?"},
    ]
    assert reading.places == [1, 4, 7]
    assert [(entry["line"], entry["record"]) for entry in reading.rejected] == [
        (3, "not json"),
        (5, "[1]"),
        (6, '{"a": 1} {"a": 2}'),
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, "ERR", True, 2.5], ["1", "ERR", "true", "2.5"]),
        ([10**20, 1], [str(10**20), "1"]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
    ],
)
def test_values_that_share_no_type_stay_exact_as_text(files, values, expected):
    reading = files.read("a.jsonl", "\n".join(json.dumps({"a": value}) for value in values) + "\n")
    assert [row["a"] for row in reading.fields] == expected


def test_a_dotted_key_never_hides_a_nested_one(files):
    reading = files.read("a.jsonl", '{"a.b": 1, "a": {"b": 2}}\n{"a": {"b": 3}}\n')
    assert reading.fields == [{"a.b": 1, "a.b_2": 2}, {"a.b": 3, "a.b_2": None}]


OBJECTS = [{"n": index, "text": 'é ] } "', "inner": {"x": -1.5e-7}} for index in range(5)]
DOCUMENTS = [
    json.dumps(OBJECTS),
    json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
]


@pytest.mark.parametrize("size", [1, 40, 10_000])
@pytest.mark.parametrize("document", DOCUMENTS, ids=["compact", "indented", "jq"])
def test_documents_give_their_objects(files, document, size):
    blocks = files.feed(document.encode(), size, None).blocks
    assert [json.loads(line) for block in blocks for line in block.raw.to_pylist()] == OBJECTS


@pytest.mark.parametrize(("cut", "message"), [(-1, "cut short"), (-9, "object never ends")])
def test_a_truncated_array_is_an_error(files, cut, message):
    with pytest.raises(OddflowError, match=message):
        files.read("a.json", DOCUMENTS[0][:cut])


def test_a_bad_value_in_a_document_costs_only_itself(files):
    reading = files.read("a.json", '// saved by hand\n[{"a": 1},\n{"a": 2,},\n7, {"a": "x\ny"}, {"a": "}\\""}]\n```')
    assert [row["a"] for row in reading.records] == ["1", '}"']
    assert [entry["line"] for entry in reading.rejected] == [1, 3, 4, 4, 6]


def test_records_past_a_limit_are_rejected(files):
    deep = ['{"a":' + "[" * depth + "]" * depth + "}" for depth in (63, 64, 100_000)]
    wide = json.dumps(dict.fromkeys(range(10_001), 0))
    reading = files.read("a.jsonl", "\n".join([*deep, wide]))
    assert reading.places == [1]
    assert [entry["cause"].split(" than")[0] for entry in reading.rejected] == ["nested deeper"] * 2 + ["more fields"]


def test_ever_new_keys_do_not_make_one_vast_table(files):
    blocks = files.read("a.jsonl", "".join(f'{{"key{index}": 1}}\n' for index in range(1500))).blocks
    assert sum(map(len, blocks)) == 1500
    assert max(len(block) * block.fields.num_columns for block in blocks) <= 500_000
