"""Score on a Dask cluster, with the result of `--two-pass` on one machine."""

import operator
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.jobs.dask import tasks
from oddflow.jobs.dask.cluster import connected
from oddflow.jobs.dask.folder import OutputFolder
from oddflow.jobs.dask.partitions import Partition
from oddflow.jobs.dask.plan import Plan, require_files
from oddflow.jobs.score import ScoreJob, Writing, write
from oddflow.run.fitting import FITTED_FIRST
from oddflow.run.selection import highest
from oddflow.scorers.tables.scorer import TableScorer

_AHEAD_FOR_EACH_THREAD = 3
_MOST_NOTES = 20
_NOT_ON_A_CLUSTER = {
    "state": "run it again after a failure",
    "incidents": "the records still carry anomaly_incident",
    "report": "run `oddflow report` on the output",
}


class ClusterScoreJob(ScoreJob):
    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        for name, remedy in _NOT_ON_A_CLUSTER.items():
            if getattr(settings, name):
                raise UsageError(f"--{name} does not work on a cluster; {remedy}")
        super().__init__(paths, settings)
        require_files(self.inputs)
        self._given = tasks.PackedModel(self.model) if settings.model else None
        self._last_flagged: int | None = None
        self._notes: dict[str, None] = {}
        self._partitions = 0

    def run(self, writing: Writing = None) -> None:
        settings = self.settings
        if settings.top:
            with self.rejects, self.open_output() as sink, connected(settings) as client:
                scored = self._scored(client, *self._prepare(client))
                best = (tasks.renumbered(part, earlier) for *_, summary, earlier in scored for part in summary.top)
                write(sink, highest(best, settings.top), writing)
            return
        folder = OutputFolder(settings.output, settings.to, self.inputs.files)
        with folder.locked():
            with self.rejects, connected(settings) as client:
                self._write_parts(client, folder)
            folder.finish()

    def describe(self) -> list[str]:
        lines = super().describe()
        return [*lines, *(note for note in self._notes if note not in lines), f"partitions: {self._partitions:,}"]

    def _prepare(self, client: Any) -> tuple[Plan, Any]:
        plan = Plan(client, self.inputs, self.settings)
        if self._given:
            plan.cut_long_text()
            model = plan.submit(operator.itemgetter(0), [self._given])
        else:
            model = plan.fit()
            self.loop.model = model.result().unpack()
            self.model.notes.append(FITTED_FIRST)
        self._partitions = len(plan.partitions)
        return plan, model

    def _write_parts(self, client: Any, folder: OutputFolder) -> None:
        plan, model = self._prepare(client)
        writes: deque[Any] = deque()
        for number, (partition, scored, _, earlier) in enumerate(self._scored(client, plan, model)):
            if not number:
                folder.clear()
            arguments = partition, model, scored, earlier, folder.part(number), folder.format
            writes.append(plan.submit(tasks.write, *arguments, priority=1, near=scored))
            while writes and writes[0].done():
                writes.popleft().result()
        client.gather(list(writes))

    def _scored(self, client: Any, plan: Plan, model: Any) -> Iterator[tuple[Partition, Any, tasks.Summary, int]]:
        """Each partition in order, with its future, its summary and the number of incidents before it."""
        waiting, running = deque(plan.partitions), deque[tuple[Partition, Any, Any]]()
        while waiting or running:
            room = _AHEAD_FOR_EACH_THREAD * max(sum(client.nthreads().values()), 1)
            while waiting and len(running) < room:
                scored = plan.submit(tasks.score, partition := waiting.popleft(), model)
                running.append((partition, scored, plan.submit(operator.itemgetter(0), scored, priority=2)))
            partition, scored, summing_up = running.popleft()
            summary = summing_up.result()
            self.inputs.bytes_done += partition.size
            yield partition, scored, summary, self._add(summary)

    def _add(self, summary: tasks.Summary) -> int:
        """Return what to add to the partition's incident numbers. Its first incident may go on from the last one."""
        incidents, before = self.model.incidents, self.tally.records
        if summary.flagged_span:
            first, last = (before + record for record in summary.flagged_span)
            incidents.opened -= self._last_flagged is not None and first - self._last_flagged <= incidents.quiet_records
            self._last_flagged = last
        incidents.opened += summary.incidents
        self.tally.merge(summary.tally)
        self.model.judge.rules.add_counts(summary.matched)
        summary.rejects.hand_to(self.rejects)
        assert isinstance(self.model.scorer, TableScorer)
        self.model.scorer.bad_cells += summary.bad_cells
        if len(self._notes) < _MOST_NOTES:
            self._notes |= dict.fromkeys(summary.notes)
        return incidents.opened - summary.incidents
