"""The static site in the store. It is a view, and can be rebuilt from the revisions."""
