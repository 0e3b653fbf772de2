"""The model of `watch`, and a second one if text logs and structured records arrive side by side."""

from collections.abc import Iterator

from oddflow.connectors.block import Block
from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.jobs.watch.controls import RuleSet
from oddflow.model.judge import apply_request, unscored
from oddflow.model.model import Model
from oddflow.run.loop import Loop, ScoredBlock
from oddflow.run.model_file import open_model
from oddflow.run.rehearsal import TELLING_ROWS, rehearse_in_background
from oddflow.run.tally import Tally
from oddflow.state.requests import Request
from oddflow.state.stateful import State


class Models:
    """One model would be blind to whichever kind came second."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.tally = Tally(settings)
        self.loops = [Loop(open_model(settings), self.tally, live=True)]
        self._first_is_for_text: bool | None = None
        self._complaint = ""
        self._rules = RuleSet.of(settings)
        self._rehearsed: set[Loop] = set()

    @property
    def all(self) -> list[Model]:
        return [loop.model for loop in self.loops]

    @property
    def incidents(self) -> int:
        return max(model.incidents.opened for model in self.all)

    def score(self, block: Block) -> Iterator[ScoredBlock]:
        loop = self._loop_for(block)
        loop.model.incidents.opened = self.incidents  # Numbers stay unique across both.
        rows = self._settings.chunk_rows or len(block)
        for start in range(0, len(block), rows or 1):
            yield from self._pass(block if rows >= len(block) else block.slice(start, rows), loop)
        if not (loop.model.started or loop in self._rehearsed) and loop.model.warm_up.rows >= TELLING_ROWS:
            self._rehearsed.add(loop)
            rehearse_in_background(loop.model)

    def follow(self, rules: RuleSet) -> None:
        self._rules = rules
        for judge in (model.judge for model in self.all):
            counts, judge.rules = judge.rules.matched, rules.compiled()
            judge.rules.add_counts(counts)

    def apply(self, request: Request) -> None:
        try:
            apply_request([model.judge for model in self.all], request)
        except OddflowError as error:
            log.warning(f"oddflow dismiss: {error}")
        else:
            log.info(
                f"{'no longer dismissed' if request.undo else 'dismissed'}: {', '.join(map(str, request.incidents))}"
            )

    def describe(self) -> list[str]:
        """What the rules and dismissals matched."""
        rules = self._rules.compiled()
        for model in self.all:
            rules.add_counts(model.judge.rules.matched)
        return rules.describe() + [line for model in self.all for line in model.judge.dismissals.describe()]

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
            self._second().model.restore(second)

    def _second(self) -> Loop:
        if len(self.loops) == 1:
            self.loops.append(Loop(Model(self._settings), self.tally, live=True))
            self.follow(self._rules)
        return self.loops[1]

    def _loop_for(self, block: Block) -> Loop:
        is_text = block.format == "log"
        if self._first_is_for_text is None:
            self._first_is_for_text = is_text
        return self.loops[0] if is_text == self._first_is_for_text or self.all[0].frozen else self._second()

    def _pass(self, block: Block, loop: Loop) -> Iterator[ScoredBlock]:
        """A stray file that a fitted model cannot score must not end a run, which would meet it again at each start."""
        try:
            loop.model.admit(block)
        except OddflowError as error:
            if not self.tally.records:
                raise
            if self._complaint != (complaint := f"{block.sources[0]} passes unscored: {error}"):
                log.warning(complaint)
            self._complaint = complaint
            self.tally.add(verdicts := unscored(len(block)))
            yield ScoredBlock(block, verdicts)
        else:
            yield from loop.push(block)
