"""Reads a pipe with a plain NATS client, and prints each file's name and size. It imports nothing of enrichd.

    python reader.py langdetect-in

It reads ENRICHD_NATS_URL, ENRICHD_URL and ENRICHD_TOKEN, and ends when the pipe has been empty for a moment.
"""

import asyncio
import base64
import json
import os
import sys
from urllib.parse import quote
from urllib.request import Request, urlopen

import nats


def content(reference: str) -> bytes:
    url = f"{os.environ['ENRICHD_URL']}/storage/{quote(reference)}"
    with urlopen(Request(url, headers={"Authorization": f"Bearer {os.environ['ENRICHD_TOKEN']}"})) as answer:
        return answer.read()


async def read(pipe: str) -> None:
    stream = f"enrichd-{os.environ.get('ENRICHD_NAMESPACE', 'default')}"
    async with await nats.connect(os.environ["ENRICHD_NATS_URL"]) as connection:
        subscription = await connection.jetstream().pull_subscribe_bind(f"pipe-{pipe}", stream)
        while True:
            try:
                messages = await subscription.fetch(10, timeout=2)
            except TimeoutError:
                return
            for message in messages:
                fields = json.loads(base64.b64decode(json.loads(message.data)["taskData"]))["fields"]
                data = await asyncio.to_thread(content, fields["CONTENT"][0]["data"])
                print(fields["FILE_NAME"][0]["data"], len(data))
                await message.ack_sync()  # This ends the task.


if __name__ == "__main__":
    asyncio.run(read(sys.argv[1]))
