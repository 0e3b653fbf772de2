"""Fit a frozen model to a whole data set: a table by a uniform sample, sensors and logs by reading them in order."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.streams import STDIN
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.evidence import to_scores
from oddflow.core.settings import Settings
from oddflow.features.cells import column_or_nulls
from oddflow.features.roles import Role, corrected_roles, listed
from oddflow.features.sample import Sampler
from oddflow.features.warm_up import LEAST_ROWS, WARM_UP_ROWS
from oddflow.model.model import Model
from oddflow.model.thresholds import histogram
from oddflow.run.inputs import open_inputs
from oddflow.run.profile import NAMING_ROLES, stored_profile
from oddflow.run.quartiles import quartiles_of
from oddflow.scorers.logs.fields import is_log
from oddflow.scorers.tables.scorer import TableScorer

FITTED_FIRST = "two passes: fitted on all of the input first"


def first_pass(paths: Sequence[str], settings: Settings) -> Inputs:
    """Return inputs that will be read again, so that the later reading can keep the rejected records."""
    inputs = open_inputs(paths, settings)
    if not can_reread(inputs):
        raise UsageError("this reads the input twice, which a pipe does not allow; save it to a file first")
    return inputs


def can_reread(inputs: Inputs) -> bool:
    return STDIN not in inputs.files and inputs.total_bytes is not None


def refitting(
    settings: Settings, reread: Callable[[], Iterable[Block]], files: Sequence[object] = (), *, any_table: bool = False
) -> Callable[[Model], Model]:
    """Return what a `Loop` asks once it knows the first records: whether to fit on all of the input first.

    A model that learns on the way would take each new part of a sorted table for a change.
    """

    def fields_again() -> Iterator[pa.Table]:
        yield from (block.fields for block in reread())

    def improve(head: Model) -> Model:
        table = head.scorer if isinstance(head.scorer, TableScorer) else None
        if table and not (settings.two_pass or any_table):
            table.look_ahead(fields_again())
        if not (settings.two_pass or (table and (any_table or table.sorted_columns))):
            return head
        model = fit_model(reread(), settings, files)
        why = f", since it is sorted by {listed(table.sorted_columns)}" if table and table.sorted_columns else ""
        model.notes.append(FITTED_FIRST + why)
        model.judge.dismissals, model.judges_stream = head.judge.dismissals, head.judges_stream
        model.quality = None
        return model

    return improve


def fit_model(blocks: Iterable[Block], settings: Settings, files: Sequence[object] = ()) -> Model:
    """`files` lists the inputs in order, which fixes the sample."""
    head, blocks = survey(run_ahead(blocks) if files else iter(blocks), settings)
    if isinstance(head.scorer, TableScorer):
        return fit_table(head, fill_sampler(new_sampler(head), blocks, files))
    numbers = head.roles.named(Role.NUMBER) if head.roles else []
    profiled = head.roles.named(Role.NUMBER, *NAMING_ROLES) if head.roles else []
    counts, sampler = histogram(np.empty(0)), Sampler(settings.sample_rows, settings.seed)
    for block in blocks:
        counts = histogram(head.score(block.fields)["anomaly_score"].to_numpy(), counts)
        if profiled:
            sampler.add(pa.table({name: column_or_nulls(block.fields, name) for name in profiled}), 0, sampler.records)
    head.quartiles = quartiles_of(sampler.sample(), numbers)
    head.profile = stored_profile(sampler.sample(), head.roles) if head.roles else None
    head.freeze(counts)
    return head


def survey(blocks: Iterator[Block], settings: Settings) -> tuple[Model, Iterator[Block]]:
    """Return a model started on the first records, which says what the data is, and all of the blocks again."""
    head = Model(settings)
    blocks = head.warm_up.fill(blocks)
    if head.warm_up.rows < LEAST_ROWS and not (head.warm_up.rows and is_log(head.warm_up.table())):
        raise OddflowError(f"it takes at least {LEAST_ROWS} records to fit a model, and there are {head.warm_up.rows}")
    head.start()
    return head, map(head.admit, blocks)


def new_sampler(head: Model) -> Sampler:
    assert head.roles
    unwanted = [name for name in head.roles.by_column if name not in head.roles.modelled]
    categories = head.roles.named(Role.CATEGORY, Role.BOOLEAN)
    return Sampler(head.settings.sample_rows, head.settings.seed, categories, unwanted)


def fill_sampler(sampler: Sampler, blocks: Iterable[Block], files: Sequence[object] = ()) -> Sampler:
    numbers, taken = {str(file): number for number, file in enumerate(files)}, Counter[str]()
    for block in blocks:
        for source, fields in _by_source(block):
            sampler.add(fields, numbers.get(source, 0), taken[source])
            taken[source] += len(fields)
    return sampler


def fit_table(head: Model, sampler: Sampler) -> Model:
    """Ids and counters show in consecutive records, so the head's roles stand. The sample corrects the rest."""
    assert head.roles
    sample, settings = sampler.sample(), head.settings
    roles = corrected_roles(head.roles, sample, settings)
    sample = pa.table(
        {name: sample[name] if name in sample.column_names else pa.nulls(len(sample)) for name in roles.modelled}
    )
    model = Model(settings)
    model.warm_up.add(sample.take(np.unique(np.linspace(0, len(sample) - 1, WARM_UP_ROWS).astype(np.int64))))
    model.start(roles)
    model.clock = head.clock
    assert isinstance(model.scorer, TableScorer)
    model.scorer.fit(sample, sampler.totals)
    model.scorer.freeze()
    model.quartiles = quartiles_of(sample, roles.named(Role.NUMBER))
    model.profile = stored_profile(sample, roles)
    model.freeze(histogram(to_scores(model.scorer.observe(sample).highest_rarity(len(sample)))))
    return model


def _by_source(block: Block) -> Iterator[tuple[str, pa.Table]]:
    sources = block.sources
    if len(block):
        changes = [] if sources[0] == sources[-1] else (np.flatnonzero(sources[1:] != sources[:-1]) + 1).tolist()
        for start, end in itertools.pairwise([0, *changes, len(block)]):
            yield sources[start], block.fields[start:end]
