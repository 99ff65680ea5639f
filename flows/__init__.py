"""Prefect flows: wiring only. They read their settings from the environment, never from parameters."""
