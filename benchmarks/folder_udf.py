"""The PDF step of folder_peers.py for Pixeltable, which takes functions only from a module it can import."""

import pixeltable as pxt
from folder_peers import text_of


@pxt.udf
def pdf_text(path: str) -> str:
    return text_of(path)
