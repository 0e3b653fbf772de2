"""Refuse records that a model cannot judge."""

from oddflow.connectors.block import Block
from oddflow.core.errors import OddflowError
from oddflow.features.roles import Roles, listed
from oddflow.features.warm_up import LEAST_ROWS


class Admission:
    def __init__(self) -> None:
        self._formats: set[str] = set()
        self._unseen: list[str] | None = None

    def check(self, block: Block, roles: Roles | None, *, is_fitted: bool) -> None:
        """Refuse records of another kind than the earlier ones, or that lack columns of a fitted model."""
        formats = self._formats | {block.format}
        if "log" in formats and len(formats) > 1 and (roles or formats != {"log", "jsonl"}) and len(block):
            raise OddflowError(f"{block.sources[0]}: logs and tables cannot share a model; use one for each")
        if is_fitted and roles:
            sparse = block.format == "jsonl"  # Such records need only one of the columns.
            wanted, present = roles.modelled, set(block.fields.column_names)
            open_names = self._unseen if sparse and self._unseen is not None else wanted
            self._unseen = [name for name in open_names if name not in present]
            if self._unseen and (not sparse or (self._unseen == wanted and len(block) >= LEAST_ROWS)):
                raise OddflowError(f"the input lacks columns that the model was fitted on: {listed(self._unseen)}")
        self._formats = formats if len(block) else self._formats

    def describe(self) -> list[str]:
        return [f"in the model, but missing from the input: {listed(self._unseen)}"] if self._unseen else []
