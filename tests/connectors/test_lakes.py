import json
import pickle
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.errors import OddflowError
from oddflow.jobs.dask.partitions import outline

TABLE = pa.table({"n": range(6), "region": ["a b/c", "eu", "eu", "us", "us", None]})


def by_number(rows):
    return sorted(rows, key=lambda row: int(row["n"]))


def read_by_workers(name):
    inputs = Inputs([str(name)], format=None, chunk_rows=None, rejects=Rejects(None))
    parts = [part for file in inputs.files for part in outline(file, 0, inputs.options, 1)]
    return [
        row
        for part in pickle.loads(pickle.dumps(parts))
        for block in part.blocks()
        for row in block.records.to_pylist()
    ]


def test_partitions_in_the_names_of_folders_are_columns(files):
    pq.write_to_dataset(TABLE, lake := files.folder / "lake", ["region"])
    for names in [lake], [lake / "*/*.parquet"], list(lake.glob("*/*")):
        assert by_number(files.open(*names).records) == TABLE.to_pylist()
    assert by_number(read_by_workers(lake)) == TABLE.to_pylist()


@pytest.mark.parametrize(("suffix", "content"), [("csv", "n,m\n1,2\n"), ("jsonl", '{"n": 1, "m": 2} \n')])
def test_partitions_of_text_reach_the_output(files, suffix, content):
    for day in range(1, 4):
        files.save(f"lake/m=9/day={day}/part.{suffix}", content)
    written = files.open(files.write(files.open(files.folder / "lake").blocks, f"out.{suffix}")).records
    assert [(int(row["m"]), row["day"]) for row in written] == [(2, "1"), (2, "2"), (2, "3")]


def test_what_spark_leaves_behind_is_no_data(files):
    for name in ("_1.csv", "_temporary/0/2.csv", "_committed_7", "_started_7", "_spark_metadata/0", "a_$folder$"):
        files.save(f"lake/{name}", "a,b\n1,2\n")
    for name in ("lake", "lake/**/*.csv", "lake/*"):
        assert len(files.open(files.folder / name).records) == 1


@pytest.mark.parametrize(("marker", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")])
def test_other_tables_are_refused_by_name(files, marker, kind):
    files.save(f"lake/{marker}", "{}")
    pq.write_to_dataset(TABLE, files.folder / "lake/data", ["region"])
    for name in ("lake", "lake/data", "lake/**/*.parquet"):
        with pytest.raises(OddflowError, match=f"lake: it is an? {kind} table"):
            files.open(files.folder / name)


@pytest.mark.parametrize("partitions", [None, ["region"]])
def test_a_delta_table_has_only_its_present_rows(files, partitions):
    for mode in ("append", "overwrite"):
        write_deltalake(lake := files.folder / "lake", TABLE, mode=mode, partition_by=partitions)
    DeltaTable(lake).delete("n = 1")
    write_deltalake(lake, pa.table({"n": [6], "region": ["eu"], "late": [0.5]}), mode="append", schema_mode="merge")
    expected = by_number(pa.table(DeltaTable(lake).scan()).to_pylist())
    assert [row["n"] for row in expected] == [0, 2, 3, 4, 5, 6]
    for name in (lake, lake / "**/*.parquet"):
        assert by_number(files.open(name).records) == expected
    assert by_number(read_by_workers(lake)) == expected


def test_a_missing_file_of_a_delta_table_is_noticed(files):
    write_deltalake(lake := files.folder / "lake", TABLE, partition_by=["region"])
    next(lake.glob("region=eu/*")).unlink()
    with pytest.raises(OddflowError, match=r"region=eu/.*No such file"):
        files.open(lake)


def test_deletion_vectors_and_renamed_columns(files):
    """The log and the vector are written by the protocol's rules, as deltalake writes neither."""

    def column(name, kind, number):
        mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
        return {"name": name, "type": kind, "nullable": True, "metadata": mapping}

    data = files.save("lake/Xy/part.parquet", "")
    pq.write_table(pa.table({"col-1": range(6), "col-2": [{"col-3": n / 2} for n in range(6)]}), data)
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHI2H", 12346, 1, 0, 1, 16, 1, 4)
    framed = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    files.save(f"lake/deletion_vector_{uuid.UUID(int=0)}.bin", framed)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 2}
    fields = [column("n", "long", 1), column("s", {"type": "struct", "fields": [column("x", "double", 3)]}, 2)]
    features = ["deletionVectors", "columnMapping"]
    actions = {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        },
        "metaData": {
            "id": "1",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": [],
            "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"},
        },
        "add": {"path": "Xy/part.parquet", "partitionValues": {}, "size": data.stat().st_size, "modificationTime": 1}
        | {"dataChange": True, "stats": '{"numRecords": 6}', "deletionVector": vector},
    }
    files.save(f"lake/_delta_log/{0:020}.json", "\n".join(json.dumps({key: actions[key]}) for key in actions))
    reading = files.open(files.folder / "lake")
    assert reading.fields == [{"n": n, "s.x": n / 2} for n in (0, 2, 3, 5)]
    assert reading.places == [1, 3, 4, 6]
