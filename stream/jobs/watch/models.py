"""The model of `watch`, and a second one if text logs and structured records arrive side by side."""

from collections.abc import Iterator

from oddflow.connectors.block import Block
from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.model.model import Model, unscored
from oddflow.run.loop import ScoredBlock, pass_block
from oddflow.run.model_file import open_model
from oddflow.run.tally import Tally
from oddflow.state.stateful import State


class Models:
    """One model would be blind to whichever kind came second."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.all = [open_model(settings)]
        self.tally = Tally(settings)
        self._first_is_for_text: bool | None = None
        self._complaint = ""

    @property
    def incidents(self) -> int:
        return max(model.incidents.opened for model in self.all)

    def score(self, block: Block, *, events: bool) -> Iterator[ScoredBlock]:
        """Where the warm-up ends, a part ends too, or its records would gain fields by the chance of timing."""
        model = self._model_for(block)
        model.incidents.opened = self.incidents  # Numbers stay unique across both.
        start = 0
        while start < len(block):
            count = len(block) if model.started else WARM_UP_ROWS - model.warm_up.rows
            count = min(count, self._settings.chunk_rows or count)
            part = self._pass(block if count >= len(block) and not start else block.slice(start, count), model, events)
            self.tally.add(part.verdicts)
            yield part
            start += count

    def state(self) -> State:
        first, *second = (model.state() for model in self.all)
        return {
            "model": first,
            "second": second,
            "first_is_for_text": self._first_is_for_text,
            "tally": self.tally.state(),
        }

    def restore_rest(self, state: State) -> None:
        """All but the first model, which may have to give way to a newly fitted one."""
        self._first_is_for_text = state["first_is_for_text"]
        self.tally.restore(state["tally"])
        for second in state["second"]:
            self.all.append(Model(self._settings))
            self.all[1].restore(second)

    def _model_for(self, block: Block) -> Model:
        is_text = block.format == "log"
        if self._first_is_for_text is None:
            self._first_is_for_text = is_text
        if is_text == self._first_is_for_text or self.all[0].frozen:
            return self.all[0]
        if len(self.all) == 1:
            self.all.append(Model(self._settings))
        return self.all[1]

    def _pass(self, block: Block, model: Model, events: bool) -> ScoredBlock:
        """A stray file that a fitted model cannot score must not end a run, which would meet it again at each start."""
        try:
            model.require_columns(block.fields, sparse=block.format == "jsonl")
        except OddflowError as error:
            if not self.tally.records:
                raise
            if self._complaint != (complaint := f"{block.sources[0]} passes unscored: {error}"):
                log.warning(complaint)
            self._complaint = complaint
            return ScoredBlock(block, unscored(len(block)))
        return pass_block(block, model, events=events)
