"""The logger that receives the native library's records."""

import logging

LOGGER = logging.getLogger("shapedb")
# Without a handler, `logging` would print warnings in applications that have not configured it.
LOGGER.addHandler(logging.NullHandler())
