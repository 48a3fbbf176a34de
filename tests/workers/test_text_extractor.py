"""text-extractor and embedded-images."""

import base64
import codecs
import io
import random
import struct
import tracemalloc
import unicodedata
from email.message import EmailMessage

import pytest
from PIL import Image

from enrichd.testing import run_worker
from enrichd_workers.documents.embedded_images import EmbeddedImages
from enrichd_workers.documents.text_extractor import TextExtractor
from support import samples
from support.typed import run_typed

SPANISH = "El señor Muñoz llegó tarde a la reunión. ¿Cuándo sale el avión?"
PNG = samples.saved(samples.scene())


def extracted(content, name, **options):
    return run_typed(TextExtractor, content, name, **options)


def text_of(content, name):
    return extracted(content, name).only("text").text


@pytest.mark.parametrize("kind", ["pdf", "docx", "pptx", "odt", "epub", "rtf"])
def test_each_format_gives_its_words(kind):
    assert text_of(getattr(samples, kind)(SPANISH), f"a.{kind}").strip() == SPANISH


def test_a_pdf_gives_its_title_author_and_pages():
    result = extracted(samples.pdf("one\ntwo", "three", title="Año 2024", author="Ada"), "a.pdf")
    assert result.only("text").text == "one\ntwo\n\nthree"
    assert result.properties == {"title": "Año 2024", "author": "Ada", "pageCount": 2}


def test_a_scan_has_pages_but_no_text():
    result = extracted(samples.pdf(samples.scene(), samples.scene()), "a.pdf")
    assert (result.derived, result.properties) == ([], {"pageCount": 2})


def test_a_word_file_gives_its_letterhead_title_and_author():
    result = extracted(
        samples.docx("Dear Bob", header="Lovelace & Co", title="Offer", author="Ada"), "a.docx"
    )
    assert result.only("text").text == "Dear Bob\n\nLovelace & Co"
    assert result.properties == {"title": "Offer", "author": "Ada"}


def test_a_spreadsheet_of_many_cells_is_read_to_its_end():
    rows = [[f"r{row}c{column}" for column in range(20)] for row in range(6000)]
    assert text_of(samples.xlsx(rows), "a.xlsx").split()[-1] == "r5999c19"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((SPANISH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        ("The café is open. It costs £5 – that’s cheap.", "cp1252"),
        ("id,name\n1,François\n2,Søren\n3,Renée\n", "cp1252"),
        ("Le garçon a mangé une crème brûlée à côté de l'hôtel.", "mac_roman"),
        ("Müller und Söhne, Straße der Größe", "cp850"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy", "cp1250"),
        *(("Привет, как дела? Это проверка.", name) for name in ("cp1251", "koi8_r", "cp866")),
        *(("これは日本語のテストです。", name) for name in ("shift_jis", "euc_jp", "iso2022_jp")),
        ("这是一个中文测试文件。", "gbk"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_text_in_any_encoding_comes_out_as_utf8(text, encoding):
    assert text_of(text.encode(encoding), "a.txt") == text


def test_one_spelling_for_line_ends_and_letters():
    typed = (
        unicodedata.normalize("NFD", "reunión") + "\r\nof\ufb01ce\rpre\xadfix\xa0\x1b[1;32mend\x1b[0m\x1a\0"
    )
    assert text_of(typed.encode(), "a.txt") == "reunión\noffice\nprefix end"


def test_utf8_that_was_cut_inside_a_letter_is_still_utf8():
    assert text_of((SPANISH + "ñ").encode()[:-1], "a.txt") == SPANISH + "\ufffd"


def test_one_stray_byte_does_not_garble_the_rest_of_a_utf8_text():
    half = SPANISH * 20
    assert text_of(half.encode() + b"\xe9" + half.encode(), "a.txt") == f"{half}\ufffd{half}"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_after_megabytes_of_ascii_are_read(encoding):
    text = "GET /index 200\n" * 100_000 + SPANISH
    assert text_of(text.encode(encoding), "a.log") == text


def test_a_long_text_is_never_in_memory_at_once(tmp_path, monkeypatch):
    (file := tmp_path / "a.txt").write_bytes(b"a line of a long log\n" * 1_500_000)
    sizes = []
    monkeypatch.setattr("enrichd.Work.derive", lambda _, dtype, path, **__: sizes.append(path.stat().st_size))
    tracemalloc.start()
    run_worker(TextExtractor, file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [file.stat().st_size]
    assert peak < sizes[0] / 3


@pytest.mark.parametrize("content", [b"", b" \r\n", codecs.BOM_UTF8])
def test_blank_text_is_no_failure_and_gives_no_file(content):
    assert extracted(content, "a.txt").derived == []


def test_derived_text_is_left_alone_but_derived_pages_are_read():
    assert not run_worker(TextExtractor, "Hi", dtype="ocr").handled
    assert run_worker(TextExtractor, b"<p>Hi", name="a.html", dtype="page").only("text").text == "Hi"


def test_a_page_gives_all_that_it_shows_and_nothing_else():
    page = """<html><head><title>Caf&eacute;</title><meta name="Author" content="Ada"><style>p {}</style></head>
        <body><nav>Menu</nav><script>secret()</script><!-- note --><p>one<b>word</b>
        wraps<br>here<table><tr><td>a<td>b</table><img alt="A cat"><footer>Bob</footer>"""
    result = extracted(page.encode(), "a.html")
    assert result.only("text").text == "Café\nMenu\noneword wraps\nhere\na b\nA cat\nBob"
    assert result.properties == {"title": "Café", "author": "Ada"}


def test_a_drawings_labels_and_a_pictures_description_stay_apart_from_their_neighbours():
    page = '<svg><title>a</title><text>b</text></svg>c<img alt>d<img>e<IMG ALT="f">g'
    assert text_of(page.encode(), "a.html") == "a b c de f g"


@pytest.mark.parametrize("tag", ["p", "center", "dialog", "marquee", "textarea"])
def test_words_in_neighbouring_boxes_stay_apart(tag):
    page = f"one<{tag}> two \t&nbsp;\r\n words </{tag}><{tag}>three</{tag}>four"
    assert text_of(page.encode(), "a.html") == "one\ntwo words\nthree\nfour"


@pytest.mark.parametrize(
    ("stated", "actual"),
    [("iso-8859-1", "cp1252"), ("iso-8859-1", "utf-8"), ("utf-8", "cp1252"), ("utf-8", "utf-16")],
)
def test_a_page_is_read_even_when_it_states_the_wrong_encoding(stated, actual):
    assert text_of(f'<meta charset="{stated}"><p>{SPANISH}'.encode(actual), "a.html") == SPANISH


def test_a_backslash_beside_encoded_words_stays_as_typed():
    mail = b"Subject: =?utf-8?q?Reuni=C3=B3n?= in C:\\users\\u00e9\nMessage-ID: <1>\n\nHello"
    assert extracted(mail, "a.eml").properties["title"] == r"Reunión in C:\users\u00e9"


@pytest.mark.parametrize("charset", ["", "; charset=utf-16"])
def test_one_garbled_message_does_not_cost_a_mailbox_its_text(charset):
    garbage = base64.encodebytes(random.Random(1).randbytes(3000)).decode()
    bodies = [f"Content-Type: text/plain{charset}\nContent-Transfer-Encoding: base64\n\n{garbage}", "\nKept"]
    box = "".join(f"From a@example.com Sat Jan  3 01:05:34 1996\nMessage-ID: <1>\n{it}\n\n" for it in bodies)
    assert "Kept" in extracted(box.encode(), "a.mbox").only("text").text


def test_a_mail_gives_its_headers_and_one_form_of_its_body():
    result = extracted(samples.mail("See the web.", subject="Reunión", html=f"<p>{SPANISH}"), "a.eml")
    headers = "From: José Ruiz <jose@example.com>\nTo: ada@example.com\nSubject: Reunión"
    assert result.only("text").text == f"{headers}\n\n{SPANISH}\n"
    assert result.properties == {"title": "Reunión", "author": "José Ruiz <jose@example.com>"}


@pytest.mark.parametrize("charset", ["iso-8859-1", "us-ascii", "utf-8", "no-such-thing", "rot13"])
def test_a_mail_with_raw_bytes_or_a_wrong_charset_is_read(charset):
    mail = f"Subject: {SPANISH}\nContent-Type: text/plain; charset={charset}\n\n{SPANISH}".encode("cp1252")
    assert text_of(mail, "a.eml") == f"Subject: {SPANISH}\n\n{SPANISH}\n"


def files_of(result):
    return {(file.dtype, file.properties.get("fileName")): file for file in result.derived}


@pytest.mark.parametrize(("make", "name"), [(samples.mail, "a.eml"), (samples.outlook_message, "a.msg")])
def test_attachments_become_typed_files_with_their_text(make, name):
    report = samples.pdf("The budget")
    attachments = {
        "año.png": PNG,
        "report.pdf": report,
        "note.txt": SPANISH.encode("cp1252"),
        "locked.pdf": samples.pdf("Secret", locked=True),
    }
    result = extracted(make("See these.", attachments=attachments), name)
    files = files_of(result)
    assert result.properties["title"] == "Hello"
    assert "See these." in files["text", None].text
    assert (files["attachment", "año.png"].mime_type, files["attachment", "año.png"].data) == (
        "image/png",
        PNG,
    )
    assert files["attachment", "report.pdf"].data == report
    assert files["attachment-text", "report.pdf"].text == "The budget"
    assert files["attachment", "note.txt"].text == SPANISH
    assert "encrypted" in files["attachment", "locked.pdf"].properties["unreadable"]
    assert len(files) == 6


def test_mail_inside_mail_is_unpacked_in_the_one_task():
    inner = EmailMessage()
    inner["Subject"] = "Middle"
    inner.set_content("The middle body")
    inner.add_attachment(samples.docx("The deepest words"), "application", "zip", filename="deep.docx")
    outer = EmailMessage()
    outer.set_content("The outer body")
    outer.add_attachment(inner)
    files = files_of(extracted(outer.as_bytes(), "a.eml"))
    assert files["attachment", None].mime_type == "message/rfc822"
    assert "The middle body" in files["attachment-text", None].text
    assert files["attachment-text", "deep.docx"].text == "The deepest words"


def test_attachments_can_be_left_packed():
    result = extracted(samples.mail("Hi", attachments={"a.png": PNG}), "a.eml", config={"attachments": False})
    assert [file.dtype for file in result.derived] == ["text"]


def test_a_mailbox_gives_every_message():
    mails = samples.mail("First words"), samples.mail("Second words", attachments={"a.png": PNG})
    box = b"".join(b"From a@example.com Mon Jan  1 00:00:00 2024\n" + mail + b"\n" for mail in mails)
    result = extracted(box, "Inbox")
    assert all(words in result.only("text").text for words in ("First words", "Second words"))
    assert result.only("attachment").data == PNG


def pictures_of(content, name, **config):
    return run_typed(EmbeddedImages, content, name, config=config)


def test_an_office_file_gives_each_distinct_picture_unchanged():
    jpeg, speck = samples.photo(), samples.saved(samples.scene((4, 4)))
    result = pictures_of(samples.docx("Hi", pictures=[PNG, PNG, speck, b"not a picture", jpeg]), "a.docx")
    assert [(file.mime_type, file.data) for file in result.derived] == [
        ("image/png", PNG),
        ("image/jpeg", jpeg),
    ]
    assert not any(file.preview for file in result.derived)


def test_an_old_word_file_gives_its_pictures():
    record = struct.pack("<HHI", 0x6E00, 0xF01E, 17 + len(PNG)) + bytes(17) + PNG
    document = samples.compound({"WordDocument": bytes(100), "Data": b"before" + record + b"after"})
    assert run_worker(EmbeddedImages, document, name="a.doc").only("embedded-image").data == PNG


def test_an_rtf_file_gives_its_pictures():
    document = b"{\\rtf1 Hi{\\pict\\pngblip " + PNG.hex().encode() + b"}}"
    assert pictures_of(document, "a.rtf").only("embedded-image").data == PNG


def test_a_pdf_gives_a_repeated_picture_once_and_scans_only_on_request():
    document = samples.pdf(samples.scene((400, 600)), "one", "two", picture=samples.scene())
    logo = pictures_of(document, "a.pdf").only("embedded-image")
    assert (logo.properties, Image.open(io.BytesIO(logo.data)).size) == ({"page": 2}, (120, 80))
    assert len(pictures_of(document, "a.pdf", wholePages=True).derived) == 2


def test_a_losslessly_stored_pdf_picture_becomes_a_png():
    picture = samples.scene().quantize(4)
    found = pictures_of(samples.saved(picture, "PDF"), "a.pdf", wholePages=True).only("embedded-image")
    assert found.mime_type == "image/png"
    assert Image.open(io.BytesIO(found.data)).convert("RGB").tobytes() == samples.scene().tobytes()


def test_a_document_with_too_many_pictures_says_so():
    pictures = [samples.saved(samples.scene((20 + number, 20))) for number in range(3)]
    result = pictures_of(samples.docx("Hi", pictures=pictures), "a.docx", maxImages=2)
    assert (len(result.derived), result.properties) == (2, {"embeddedImagesTruncated": True})
