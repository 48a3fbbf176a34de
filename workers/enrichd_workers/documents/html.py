"""Reads all that a web page shows, menus and footers included: a name there must be findable too."""

import re

from selectolax.lexbor import LexborHTMLParser

from enrichd_workers.documents.reading import Document

_UNSEEN = ["script", "style", "template", "head", "noframes", "iframe"]
_BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,"
    "footer,form,h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,nav,ol,option,p,pre,section,summary,table,tr,ul"
)
_BREAK = "\uffff"  # Stands for a line end while the source's own white space is collapsed.
_BREAKS = re.compile(f"{_BREAK}[{_BREAK} ]*")


def read_html(markup: str) -> Document:
    page = LexborHTMLParser(markup.lstrip("\ufeff"))
    title, author = page.css_first("head > title"), page.css_first('meta[name="author" i]')
    document = Document(title=title.text() if title else None)
    document.author = author.attributes.get("content") if author else None
    page.strip_tags(_UNSEEN)
    for image in page.css("img[alt]"):
        image.insert_after(f" {image.attributes['alt'] or ''} ")
    for cell in page.css("td,th,label,text"):
        cell.insert_after(" ")
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    shown = " ".join(f"{document.title or ''}{_BREAK}{page.root.text() if page.root else ''}".split())
    document.text = [_BREAKS.sub("\n", shown).replace(" \n", "\n").strip()]
    return document
