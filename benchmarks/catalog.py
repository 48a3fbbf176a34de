"""Search, lineage, the feed, a large upload and an erasure, over HTTP, at each size of catalog."""

import argparse
import random
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import urllib3

from benchmarks.filling import filled_catalog, word
from support.fleet import ADMIN_TOKEN, Fleet


def p95(call, arguments) -> str:
    seconds = []
    for argument in arguments:
        began = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - began)
    return f"{statistics.quantiles(seconds, n=20, method='inclusive')[-1] * 1000:.1f} ms"


@contextmanager
def sampled(sample):
    """Yields a list that fills with what `sample` returns, until the block ends."""
    samples, over = [], threading.Event()

    def keep_sampling():
        while not over.wait(0.01):
            samples.append(sample())

    thread = threading.Thread(target=keep_sampling)
    thread.start()
    try:
        yield samples
    finally:
        over.set()
        thread.join()


def measure(files: int, upload_mb: int) -> dict[str, str]:
    chance, figures = random.Random(1), {}
    pool = urllib3.PoolManager(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, retries=False)
    with tempfile.TemporaryDirectory() as folder:
        filled_catalog(Path(folder, "data"), files)
        figures["Size of the database"] = f"{Path(folder, 'data', 'catalog.db').stat().st_size / 1e6:,.0f} MB"
        with Fleet(Path(folder)) as fleet:

            def call(path, method="GET", **options):
                response = pool.request(method, fleet.url + path, **options)
                assert response.status < 300, response.data
                return response.json()

            def timed_write():
                began = time.perf_counter()
                call(f"/files/during/{began}", "PUT", body=b"%f" % began)
                return time.perf_counter() - began

            def rare(count):
                return [word(rank) for rank in chance.sample(range(10_000, 50_000), count)]

            numbers = chance.sample(range(files), min(1000, files // 10))
            oids = [
                call(f"/elements?path=/archive/{n // 500:04}/report-{n}.pdf")["items"][0]["oid"]
                for n in numbers
            ]
            figures["Search, a selective word (p95)"] = p95(lambda q: call(f"/search?q={q}"), rare(200))
            figures["Search, a selective word and the commonest (p95)"] = p95(
                lambda q: call(f"/search?q={q}+{word(1)}"), rare(20)
            )
            figures["Search, one of the 5 commonest words (p95)"] = p95(
                lambda rank: call(f"/search?q={word(rank)}"), range(1, 6)
            )
            figures["Lineage (p95)"] = p95(lambda oid: call(f"/derived/{oid}"), oids[:200])
            figures["A feed page of 1,000 changes (p95)"] = p95(
                lambda oid: call(f"/notifications?after={oid}"), oids[:200]
            )

            server, block = psutil.Process(fleet.catalog.pid), chance.randbytes(1_000_000)
            before, began = server.memory_info().rss, time.perf_counter()
            with sampled(lambda: server.memory_info().rss) as memory:
                call("/files/large.bin", "PUT", body=(block for _ in range(upload_mb)), chunked=True)
            seconds = time.perf_counter() - began
            figures[f"A {upload_mb:,} MB upload: time, rise in memory"] = (
                f"{seconds:.1f} s, {(max(memory) - before) / 1e6:.0f} MB"
            )

            began = time.perf_counter()
            with sampled(timed_write) as writes:
                plan = call("/erasures", "POST", json={"oids": oids})
                assert call(f"/erasures/{plan['id']}/confirm?wait=300", "POST")["state"] == "done"
            seconds = time.perf_counter() - began
            figures["Erasing 1,000 originals: time, slowest other write"] = (
                f"{seconds:.1f} s, {max(writes):.2f} s"
            )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100_000])
    parser.add_argument("--upload-mb", type=int, default=5000)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    sizes, upload_mb = ([10_000], 200) if options.quick else (options.files, options.upload_mb)
    columns = [measure(files, upload_mb) for files in sizes]
    print("| |", " | ".join(f"{files:,} files" for files in sizes), "|\n|---|" + "---|" * len(sizes))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
