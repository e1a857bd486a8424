"""The logger that all messages go to."""

import logging

log = logging.getLogger("streamfaces")
