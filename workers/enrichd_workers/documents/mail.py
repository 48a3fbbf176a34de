"""Reads mail: the headers that people see, the body, and the attachments."""

import codecs
import email
import email.errors
import email.header
import mailbox
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from email.message import Message
from pathlib import Path

from enrichd import Unprocessable
from enrichd_workers.documents.formats import HTML, MAIL, PLAIN
from enrichd_workers.documents.plain import decoded
from enrichd_workers.documents.reading import Attachment, Document, Source, size_of, stream_of

MAX_BYTES = 256 * 1024 * 1024  # One message is parsed in memory. Mail servers stop at about 150 MB.
MAX_NESTING = 64

_SHOWN = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_ENCRYPTED = "The mail is encrypted. Add a copy that was saved after decrypting it."

Keep = Callable[[bytes], Source]
"""Puts an attachment's content aside until the mail has been read."""


def read_mail(source: Source, keep: Keep) -> Document:
    if size_of(source) > MAX_BYTES:
        raise Unprocessable(f"The mail is larger than {MAX_BYTES // 2**20} MiB. Add its attachments instead.")
    with stream_of(source) as stream:
        message = _parsed(stream.read())
    if (
        message.get_content_type() == "multipart/encrypted"
        or message.get_param("smime-type") == "enveloped-data"
    ):
        raise Unprocessable(_ENCRYPTED)
    document = Document(title=_header(message, "Subject"), author=_header(message, "From"))
    document.text = _text(message, document.attachments, keep)
    return document


def read_mailbox(file: Path, keep: Keep) -> Document:
    def text() -> Iterator[str]:
        with closing(mailbox.mbox(file, create=False)) as box:
            for key in box.iterkeys():
                yield from _text(_parsed(box.get_bytes(key)), document.attachments, keep)

    document = Document(text())
    return document


def _parsed(content: bytes) -> Message:
    with suppress(RecursionError):
        level = [message := email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8))]
        for _ in range(MAX_NESTING):
            if not (level := [child for part in level for child in _children(part)]):
                return message
    raise Unprocessable("The mail's parts are nested too deeply. Add its attachments instead.")


def _children(part: Message) -> list[Message]:
    return (
        [child for child in part.get_payload() if isinstance(child, Message)] if part.is_multipart() else []
    )


def _text(message: Message, attachments: list[Attachment], keep: Keep) -> Iterator[str]:
    yield "".join(f"{name}: {value}\n" for name in _SHOWN if (value := _header(message, name))) + "\n"
    for part in _leaves(message):
        mime_type, charset = part.get_content_type(), _known(part.get_content_charset())
        name, content = _file_name(part), _content(part)
        inline = mime_type in (PLAIN, HTML) and not name and part.get_content_disposition() != "attachment"
        if inline and (body := _body(content, charset)) is not None:
            yield from _shown(body) if mime_type == HTML else [body]
            yield "\n"
        elif content and mime_type not in _SIGNATURES:
            attachments.append(Attachment(name, keep(content), mime_type, charset))
            yield f"Attachment: {name}\n" if name else ""


def _body(content: bytes, charset: str | None) -> str | None:
    """None for a garbled one, which is kept as an attachment: the rest of a mailbox is still worth having."""
    try:
        return "".join(decoded(content, charset))
    except Unprocessable:
        return None


def _shown(markup: str) -> Iterator[str]:
    from enrichd_workers.documents.html import read_html

    yield from read_html(markup).text


def _leaves(part: Message) -> Iterator[Message]:
    if not part.is_multipart() or part.get_content_type() == MAIL:
        yield part
        return
    leaves = (leaf for child in _children(part) for leaf in _leaves(child))
    if part.get_content_type() == "multipart/alternative":
        # The forms say the same, but the plain one is often a stub: "view this mail in a browser".
        forms = list(leaves)
        has_page = any(form.get_content_type() == HTML for form in forms)
        leaves = (
            form for form in forms if not has_page or form.get_content_type() != PLAIN or form.get_filename()
        )
    yield from leaves


def _content(part: Message) -> bytes:
    if not part.is_multipart():
        content = part.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""
    inner = _children(part)[0]
    if part.get("Content-Transfer-Encoding", "").lower() == "base64":  # Against the standard, but it is done.
        inner["Content-Transfer-Encoding"] = "base64"
        return _content(inner)
    try:
        return inner.as_bytes(policy=inner.policy.clone(max_line_length=None))
    except UnicodeError:  # Python cannot write some broken mail back as it came.
        return inner.as_string().encode(errors="replace")


def _file_name(part: Message) -> str:
    """Without the folders that some mailers put before it."""
    try:
        return re.split(r"[/\\]", _words(part.get_filename("")))[-1]
    except (ValueError, TypeError):
        return ""


def _header(message: Message, name: str) -> str:
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    return ", ".join(_words(value) for value in values)


def _words(value: str) -> str:
    """Decodes a header's encoded words, and the raw bytes that some mailers put there instead."""
    if re.search("[\udc80-\udcff]", value):
        value = "".join(decoded(value.encode(errors="surrogateescape")))
    with suppress(email.errors.HeaderParseError, UnicodeError, Unprocessable):
        value = "".join(
            word
            if isinstance(word, str)
            else "".join(decoded(word, _known(charset)))
            if charset
            else word.decode("ascii" if value.isascii() else "raw-unicode-escape")
            for word, charset in email.header.decode_header(value)
        )
    return " ".join(value.split())


def _known(charset: str | None) -> str | None:
    """The codec that a stated charset means in practice; None when it says nothing of use."""
    try:
        b"a".decode(charset or "ascii", "ignore")
    except (LookupError, ValueError):
        return None
    name = codecs.lookup(charset or "ascii").name
    if name in ("ascii", "utf-8", "utf-16", "utf-32"):  # The last two do not state their byte order.
        return None
    return {"iso8859-1": "cp1252", "gb2312": "gb18030"}.get(name, name)
