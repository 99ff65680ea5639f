"""Prefect flows. They only wire together the stages in `tcops`."""
