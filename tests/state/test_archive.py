"""A stored state may lack what was added since, and may not hold what is unknown."""

import io

import numpy as np
import pytest
from state.samples import SAMPLES, SAVED

import oddflow
from oddflow.core.errors import OddflowError
from oddflow.run import model_file
from oddflow.state.archive import FORMAT_VERSION, read_archive, write_archive
from oddflow.state.stateful import Stateful, UnknownFieldError, by_name

LATER = SAMPLES["tables"].records(SAVED + 100, SAVED)


class Part(Stateful):
    saved = ("count", "added", "structs")

    def __init__(self):
        self.count, self.added = 0, "default"
        self.structs = np.zeros(0, [("added", "f4"), ("level", "f8"), ("count", "i8")])


def stored(state):
    write_archive(file := io.BytesIO(), "model", state)
    return read_archive(io.BytesIO(file.getvalue()), "model", "saved")


@pytest.fixture
def edited(tmp_path):
    """Returns the path of a saved pipeline, as a release that stores other fields would have written it."""
    pipeline, path = oddflow.Pipeline(), tmp_path / "saved"
    pipeline.score(SAMPLES["tables"].records(SAVED))
    pipeline.save(path)

    def edit(change):
        state = read_archive(io.BytesIO(path.read_bytes()), "model", "saved")
        change(state)
        write_archive(file := io.BytesIO(), "model", state)
        (target := tmp_path / "edited").write_bytes(model_file._sealed(file.getvalue()))
        return target

    return edit


def test_a_missing_field_takes_its_default_and_the_others_are_found_by_name():
    part = Part()
    part.restore(stored({"count": 3, "structs": np.array([(7, 1.5)], [("count", "i2"), ("level", "f4")])}))
    assert (part.count, part.added, part.structs.tolist()) == (3, "default", [(0, 1.5, 7)])


def test_an_unknown_field_of_a_struct_is_named():
    with pytest.raises(UnknownFieldError, match="slope"):
        by_name(np.zeros(1, [("slope", "f4")]), Part().structs.dtype)


def test_a_missing_setting_or_part_takes_its_default(edited):
    expected = oddflow.Pipeline.load(edited(lambda state: None)).score(LATER)
    path = edited(lambda state: (state["settings"].pop("refit_rows"), state["model"].pop("quartiles")))
    assert oddflow.Pipeline.load(path).score(LATER) == expected


@pytest.mark.parametrize("place", [("settings",), ("model",), ("model", "scorer"), ("model", "late_columns")], ids=str)
def test_an_unknown_setting_or_field_is_named(edited, place):
    def add(state):
        for name in place:
            state = state[name]
        state["novelty"] = 1

    with pytest.raises(OddflowError, match="novelty"):
        oddflow.Pipeline.load(edited(add))


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("oddflow.state.archive.FORMAT_VERSION", FORMAT_VERSION + 1)
        write_archive(file := io.BytesIO(), "model", {})
    with pytest.raises(OddflowError, match="from a later oddflow; upgrade"):
        read_archive(io.BytesIO(file.getvalue()), "model", "saved")
