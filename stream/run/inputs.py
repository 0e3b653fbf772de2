"""The inputs of a job, read as its settings say."""

from collections.abc import Sequence

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position
from oddflow.core.settings import Settings


def open_inputs(
    paths: Sequence[str] | Sequence[Location],
    settings: Settings,
    rejects: Rejects | None = None,
    resume: Position | None = None,
) -> Inputs:
    """Without `rejects` they are not kept, which suits a reading that another will follow."""
    is_kept = rejects is not None
    rejects = Rejects.unkept() if rejects is None else rejects
    return Inputs(
        paths,
        format=settings.format,
        encoding=settings.encoding,
        sheet=settings.sheet,
        chunk_rows=settings.chunk_rows,
        rejects=rejects,
        resume=resume,
        sums_content=is_kept and bool(settings.state),
    )
