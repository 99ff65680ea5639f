"""Prefect flows: wiring only. They read their settings from the environment, never from parameters."""

import logging

logging.getLogger("tcops").setLevel(logging.INFO)
