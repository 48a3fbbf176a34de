"""PostgreSQL's plans while its statistics lag, as they do all through a first large scan."""

from contextlib import closing

import psycopg

from enrichd.catalog import Catalog
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.tasks import Commit, Outcome
from support.desk import Desk
from support.postgres import Postgres
from support.processes import eventually

FILES, STEP = 1500, 25
ROWS_READ = """
    SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes
    UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables
"""


def scan_and_process(desk, **options):
    desk.batch(**options)
    (task,), work = desk.pending("scan_docs"), desk.catalog.work
    for start in range(0, FILES, STEP):
        found = [Found(f"{number}", 1, 1) for number in range(start, start + STEP)]
        wanted = work.scan("scan_docs", ScanStep(task.id, task.run, offered=found)).wanted
        copied = [Copied(found[position], desk.content("x")) for position in wanted]
        work.scan("scan_docs", ScanStep(task.id, task.run, copied=copied))
        outputs = {"properties": {"element": {"a": "b"}}, "derived": [desk.file("text", "x")]}
        pending = desk.pending("text")
        work.small_contents([each.element.ref for each in pending])
        outcomes = [Outcome(each.id, each.run, **outputs) for each in pending]
        work.commit("text", Commit("1", outcomes))


def test_no_step_of_a_scan_or_a_commit_reads_a_whole_table(tmp_path):
    with Postgres(autovacuum="off") as postgres:
        url = postgres.new_database()
        with closing(Catalog(tmp_path, database_url=url)) as catalog:
            desk = Desk(catalog)
            desk.worker("text", origin="Original")
            for rescan in ("first", "second"):
                scan_and_process(desk, rescan=rescan)
            assert catalog.batches.get("docs").unchanged == FILES
        with psycopg.connect(url, autocommit=True) as connection:
            sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            eventually(lambda: connection.execute(sessions).fetchone() == (1,))  # Each reports as it ends.
            read = dict(connection.execute(ROWS_READ))
    assert FILES <= max(read.values()) < 10 * FILES, {
        name: rows for name, rows in read.items() if rows > FILES
    }
