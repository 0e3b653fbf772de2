"""Where the library tells what is going on. The command line shows it on stderr."""

import logging

log = logging.getLogger("oddflow")
