"""Logging for every process of the service."""

import logging


def set_up_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("fitserve").setLevel(logging.INFO)
    logging.getLogger("dbos").setLevel(logging.ERROR)
