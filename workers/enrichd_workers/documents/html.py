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
_BREAK = "\x1e"  # Stands for a line end while the source's own white space is collapsed.
_SPACES = re.compile("  +")


def read_html(markup: str) -> Document:
    page = LexborHTMLParser(markup.lstrip("\ufeff"))
    title, author = page.css_first("head > title"), page.css_first('meta[name="author" i]')
    document = Document(title=title.text() if title else None)
    document.author = author.attributes.get("content") if author else None
    page.strip_tags(UNSEEN)
    for image in page.css("img[alt]"):
        image.insert_after(f" {image.attributes['alt'] or ''} ")
    for cell in page.css("td,th,label,text,title"):
        cell.insert_after(" ")
    for block in page.css(BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    shown = f"{document.title or ''}{_BREAK}{page.root.text() if page.root else ''}"
    for space in "\t\n\f\r\xa0":  # Many times faster than splitting the page into words.
        shown = shown.replace(space, " ")
    lines = map(str.strip, _SPACES.sub(" ", shown).split(_BREAK))
    document.text = ["\n".join(filter(None, lines))]
    return document
