"""The paper's studies, for any model and source."""
