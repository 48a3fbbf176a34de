"""Walks from elements down to all that derives from them, without loading a row."""

WITH_TREE = (
    "WITH RECURSIVE tree(oid) AS (SELECT oid FROM elements WHERE oid IN ? "
    "UNION ALL SELECT e.oid FROM tree JOIN elements e ON e.parent = tree.oid)"
)
"""Starts a query. It binds a list of oids, and `tree` holds those and their descendants'."""
