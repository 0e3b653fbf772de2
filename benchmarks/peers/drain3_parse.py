"""Mine a log's templates with Drain3, and nothing else: no masks, no scores, no output.

    drain3_parse.py LOG FIELDS

FIELDS is the number of blank-separated header fields, which Drain3 needs removed.
"""

import sys
from pathlib import Path

from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

path, fields = Path(sys.argv[1]), int(sys.argv[2])
miner = TemplateMiner(config=TemplateMinerConfig())
with path.open(errors="replace") as lines:
    for line in lines:
        miner.add_log_message(line.split(None, fields)[-1])
