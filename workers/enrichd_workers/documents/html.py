"""Reads all that a web page shows, menus and footers included: a name there must be findable too."""

import re

from selectolax.lexbor import LexborHTMLParser

from enrichd_workers.documents.reading import Document

UNSEEN = ["script", "style", "template", "head", "noframes", "iframe"]
BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,center,dd,details,dialog,div,dl,dt,fieldset,"
    "figcaption,figure,footer,form,h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,marquee,nav,ol,option,p,pre,"
    "section,summary,table,textarea,tr,ul"
)
_BLOCK_TAGS = frozenset(BLOCKS.split(","))
_CELL_TAGS = frozenset(["td", "th", "label", "text", "title"])
_BREAK = "\x1e"  # Stands for a line end while the source's own white space is collapsed.
_SPACES = re.compile("  +")


def read_html(markup: str) -> Document:
    page = LexborHTMLParser(markup.lstrip("\ufeff"))
    title, author = page.css_first("head > title"), page.css_first('meta[name="author" i]')
    document = Document(title=title.text() if title else None)
    document.author = author.attributes.get("content") if author else None
    page.strip_tags(UNSEEN)
    for element in page.css("*"):  # A selector for many tags tries each of them on every element.
        tag = element.tag
        if tag in _BLOCK_TAGS:
            element.insert_before(_BREAK)
            element.insert_after(_BREAK)
        elif tag in _CELL_TAGS:
            element.insert_after(" ")
        elif tag == "img" and "alt" in element.attrs:
            element.insert_after(f" {element.attrs['alt'] or ''} ")
    shown = f"{document.title or ''}{_BREAK}{page.root.text() if page.root else ''}"
    for space in "\t\n\f\r\xa0":  # Many times faster than splitting the page into words.
        shown = shown.replace(space, " ")
    lines = map(str.strip, _SPACES.sub(" ", shown).split(_BREAK))
    document.text = ["\n".join(filter(None, lines))]
    return document
