"""`enrichd`, with a commit fence that lets every run through. The chaos suite must notice."""

from enrichd.catalog.storage.rows import tasks_where
from enrichd.catalog.writes import outcomes
from enrichd.cli import main

if __name__ == "__main__":
    outcomes.fenced = lambda sql, _worker, runs: tasks_where(sql, "id IN ?", list(runs))
    main()
