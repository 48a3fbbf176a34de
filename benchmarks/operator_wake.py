"""How fast a sleeping worker wakes, beside a bare Python pod, and how fast a burst scales a worker up.

It builds the image and starts a throw-away cluster, as `make e2e` does.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.operator_cluster import namespace, seconds_until
from support.cluster import RESTRICTED, Namespace, inline_worker, until
from support.receiver import Receiver
from support.relay import relayed

BURST_FILES, BURST_MAXIMUM = 200, 5


def wake(bench: Namespace, number: int) -> tuple[float, float]:
    """Seconds from the start of an upload until the Deployment is scaled, and until the result is stored."""
    bench.await_sleep("sleeper")
    client, began = bench.client, time.monotonic()
    oid = client.files.put(f"/sleeper/{number}.bin", str(number)).oid
    scaled = seconds_until(lambda: bench.replicas("sleeper"), began)
    return scaled, seconds_until(lambda: "seenBy" in client.elements.get(oid).properties, began)


def bare_start(bench: Namespace, receiver: Receiver) -> float:
    """Seconds from scaling a Deployment of plain Python until its pod has made one request."""
    calls, began = len(receiver.requests), time.monotonic()
    bench.patch("deployments", "bare", replicas=1)
    seconds = seconds_until(lambda: len(receiver.requests) > calls, began)
    bench.patch("deployments", "bare", replicas=0)
    until(lambda: not bench.pods("bare", "app"))
    return seconds


def bare_deployment(image: str, url: str) -> dict:
    script = f"import time, urllib.request; urllib.request.urlopen('{url}'); time.sleep(600)"
    container = {
        "name": "bare",
        "image": image,
        "command": ["python3", "-c", script],
        "securityContext": RESTRICTED,
    }
    labels = {"app": "bare"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "bare"}, "spec": spec}


def burst(bench: Namespace) -> tuple[float, int]:
    """Seconds from the first upload until the maximum is asked for, and the steps that it took."""
    bench.apply(
        inline_worker("burst", "time.sleep(2)", scaling={"minReplicas": 1, "maxReplicas": BURST_MAXIMUM})
    )
    bench.await_condition("burst", "Ready")
    client, began = bench.client, time.monotonic()
    with ThreadPoolExecutor(4) as uploads:
        for number in range(BURST_FILES):
            uploads.submit(client.files.put, f"/burst/{number}.bin", str(number))
        seconds = seconds_until(lambda: bench.replicas("burst") == BURST_MAXIMUM, began)
    until(lambda: any(f"to {BURST_MAXIMUM} " in event for event in bench.events("burst", "Scaled")))
    return seconds, len(bench.events("burst", "Scaled"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two rounds instead of seven")
    rounds = 2 if parser.parse_args().quick else 7
    with (
        namespace(__spec__.name, node=True) as bench,
        Receiver() as receiver,
        relayed(receiver.url, bench.cluster.host) as url,
    ):
        bench.install({"defaultWorkers": {"enabled": False}})
        bench.apply(
            inline_worker("sleeper", scaling={"idleSeconds": 0}), bare_deployment(bench.cluster.image, url)
        )
        bench.await_condition("sleeper", "Ready")
        samples = []
        for number in range(rounds):
            scaled, stored = wake(bench, number)
            bench.await_sleep("sleeper")
            samples.append((scaled, stored, bare_start(bench, receiver)))
        burst_seconds, steps = burst(bench)
    scaled, stored, bare = zip(*samples, strict=True)
    print(f"| Seconds, in {rounds} rounds | Median | Longest | Target |\n|---|---|---|---|")
    for what, seconds, target in (
        ("From an upload until the sleeping worker's Deployment is scaled", scaled, "0.5"),
        ("From an upload until its result is stored", stored, f"{statistics.median(bare) + 2:.2f}"),
        ("The start of a bare Python pod", bare, ""),
    ):
        print(f"| {what} | {statistics.median(seconds):.2f} | {max(seconds):.2f} | {target} |")
    what = f"From a burst of {BURST_FILES} two-second tasks until 1 replica is {BURST_MAXIMUM}, once; steps: {steps}"
    print(f"| {what} | {burst_seconds:.2f} | | 5, in one step |")


if __name__ == "__main__":
    main()
