"""Workers whose outputs a model can predict, and one output, `nonce`, that shows each commit that is stored."""

import hashlib
import secrets
import time

from enrichd import Handles, Worker

SLOW_LABEL = "slow"


def text_of(content):
    return content.swapcase()


class Text(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        content = work.bytes()
        work.derive("text", text_of(content), mime_type="text/plain")
        work.set("digest", hashlib.sha256(content).hexdigest())
        work.set("nonce", secrets.token_hex(8))


class Words(Worker):
    """A second hop, which writes on the original and names an entity that many files share."""

    handles = Handles(dtypes=["text"])

    def execute(self, work):
        word, owner = work.text().lower().split(maxsplit=2)[:2]
        work.set("word", word, on="original")
        work.mention(0, len(word), "person", title=owner, entity=work.entity("person", owner))


class Echo(Worker):
    """Its task is queued again while it runs, so a stale run would overwrite a newer one."""

    handles = Handles(properties=["label"])

    def execute(self, work):
        label = work.element.properties.get("label")
        if label == SLOW_LABEL:
            time.sleep(0.5)
        work.set("echo", label)


class Late(Worker):
    """It registers halfway through, and must miss no file."""

    handles = Handles(origin="Original")

    def execute(self, work):
        work.set("late", work.element.sha256)
