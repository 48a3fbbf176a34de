"""`helm test`: stores a file, waits for the workers, finds it by a word in it, and deletes it."""

import sys
import time
import uuid

from enrichd import Client
from enrichd.errors import Unavailable

word = f"smoke{uuid.uuid4().hex}"
path = f"/helm-test/{word}.txt"


def wait_for(what, condition):
    deadline = time.monotonic() + 240
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}. See: kubectl get pods,dataworkers")
        time.sleep(0.5)


def answers(client):
    try:
        client.workers.list()
    except Unavailable:
        return False
    return True


with Client() as client:
    wait_for("the catalog", lambda: answers(client))  # An install returns before its pods are ready.
    client.files.put(path, f"This file tests the install: {word}".encode())
    try:
        if any(worker.name == "text-extractor" for worker in client.workers.list()):
            wait_for("the file to be searchable", lambda: list(client.search(word)))
    finally:
        client.files.delete(path)
print("enrichd works.")
