"""Mine a log's templates with Drain3, and nothing else: no masks, no scores, no output.

    drain3_parse.py LOG FIELDS miner|tree

FIELDS is the number of blank-separated header fields, which Drain3 needs removed. `miner` is its documented
interface, and `tree` the bare parse tree inside it.
"""

import sys
from pathlib import Path

from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

path, fields, interface = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
miner = TemplateMiner(config=TemplateMinerConfig())
add = miner.add_log_message if interface == "miner" else miner.drain.add_log_message
with path.open(errors="replace") as lines:
    for line in lines:
        add(line.split(None, fields)[-1])
