"""Makes small sample files. Each function returns a file's bytes."""

import io
import struct
import zipfile
import zlib
from email.message import EmailMessage
from xml.sax.saxutils import escape

from PIL import ExifTags, Image, ImageDraw, ImageFont

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)

# How a camera would have stored an upright scene, for each EXIF orientation.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def scene(size=(120, 80)):
    """A picture whose quarters are red and green above, blue and white below."""
    quarters = Image.new("RGB", (2, 2))
    quarters.putdata([RED, GREEN, BLUE, WHITE])
    return quarters.resize(size, Image.Resampling.NEAREST)


def lettering(text, *, size=(1000, 300), height=48):
    """A picture of black text on white."""
    picture = Image.new("RGB", size, "white")
    font = ImageFont.load_default(height)
    ImageDraw.Draw(picture).multiline_text((40, 40), text, fill="black", font=font, spacing=height // 2)
    return picture


def drawn_page(text):
    """A picture of a printed page. Unlike `lettering`, it can show accents."""
    import pypdfium2

    return pypdfium2.PdfDocument(pdf(text))[0].render(scale=200 / 72).to_pil().convert("RGB")


def saved(picture, format="PNG", **options):
    if format == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def photo(size=(120, 80), *, orientation=1, format="JPEG", picture=None, gps=None, details=None):
    """An upright `scene` (or `picture`) as a camera saves it: Acme Pocket 3, in Sydney, on 17 May 2024."""
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "Pocket 3"})
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.Exif] = details or {ExifTags.Base.DateTimeOriginal: "2024:05:17 09:30:00"}
    exif[ExifTags.IFD.GPSInfo] = gps or {1: "S", 2: (33, 51, 36), 3: "E", 4: (151, 12, 36), 17: 270.5}
    picture = picture or scene(size)
    stored = picture.transpose(STORED_AS[orientation]) if orientation in STORED_AS else picture
    return saved(stored, format, exif=exif.tobytes())


def pixel_bomb(side=50_000):
    """A valid PNG of one bit a pixel: a few hundred kilobytes that decode to gigabytes."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    packer, row = zlib.compressobj(1), bytes(1 + (side + 7) // 8)
    rows = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def pdf(*pages, title=None, author=None, picture=None, locked=False):
    """A page is text, or a picture that fills it as a scan does. `picture` goes small on each text page."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]

    def add(body, stream=None):
        if stream is not None:
            body = b"<<%b/Length %d>>stream\n%b\nendstream" % (body, len(stream), stream)
        objects.append(body)
        return b"%d 0 R" % len(objects)

    def image(source):
        body = b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceRGB/BitsPerComponent 8" % source.size
        return b"/XObject<</I %b>>" % add(body + b"/Filter/DCTDecode", saved(source, "JPEG", quality=90))

    font = add(b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>")
    small = image(picture) if picture else b""
    kids = []
    for page in pages:
        if isinstance(page, str):
            lines = b"".join(b"<%b>'" % line.encode("cp1252").hex().encode() for line in page.splitlines())
            size, resources = (612, 792), small
            drawing = b"BT/F 11 Tf 14 TL 60 750 Td %b ET" % lines
            drawing += b" 120 0 0 80 400 40 cm/I Do" if picture else b""
        else:
            size, resources = (page.width * 72 // 200, page.height * 72 // 200), image(page)
            drawing = b"%d 0 0 %d 0 0 cm/I Do" % size
        body = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Resources<</Font<</F %b>>%b>>/Contents %b>>"
        kids.append(add(body % (*size, font, resources, add(b"", drawing))))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(kids), b" ".join(kids))
    facts = {b"Title": title, b"Author": author}
    facts = (
        b"/%b<feff%b>" % (key, text.encode("utf-16-be").hex().encode()) for key, text in facts.items() if text
    )
    trailer = b"/Root 1 0 R/Info " + add(b"<<%b>>" % b"".join(facts))
    if locked:  # No password fits these keys.
        keys = b"<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>" % (b"ab" * 32, b"cd" * 32)
        trailer += b"/ID[<01><01>]/Encrypt " + add(keys)
    file, table = bytearray(b"%PDF-1.4\n"), b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    end = b"trailer<</Size %d%b>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, trailer, len(file))
    return bytes(file) + table + end


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            # A ZipInfo's date is fixed, so that equal calls give equal bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED * (name != "mimetype"))
    return file.getvalue()


_OOXML = "http://schemas.openxmlformats.org"
_DUBLIN_CORE = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def _relationships(*links):
    items = "".join(
        f'<Relationship Id="r{number}" Type="{_OOXML}/officeDocument/2006/relationships/{kind}" Target="{to}"/>'
        for number, (kind, to) in enumerate(links)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{items}</Relationships>'


def _office(main, kind, members, title="", author=""):
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{_OOXML}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/{main}" '
            f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>',
            "_rels/.rels": _relationships(("officeDocument", main)),
            "docProps/core.xml": f'<cp:coreProperties xmlns:cp="{_OOXML}/package/2006/metadata/core-properties" '
            f"{_DUBLIN_CORE}><dc:title>{escape(title)}</dc:title><dc:creator>{escape(author)}</dc:creator>"
            "</cp:coreProperties>",
            **members,
        }
    )


def docx(text, *, title="", author="", header=None, pictures=()):
    """`pictures` are the bytes of PNG files."""

    def paragraphs(text):
        return "".join(f"<w:p><w:r><w:t>{escape(line)}</w:t></w:r></w:p>" for line in text.splitlines())

    space = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main"'
    members = {"word/document.xml": f"<w:document {space}><w:body>{paragraphs(text)}</w:body></w:document>"}
    members |= {f"word/media/image{number}.png": picture for number, picture in enumerate(pictures, start=1)}
    if header:
        members["word/header1.xml"] = f"<w:hdr {space}>{paragraphs(header)}</w:hdr>"
        members["word/_rels/document.xml.rels"] = _relationships(("header", "header1.xml"))
    return _office("word/document.xml", "wordprocessingml.document", members, title, author)


def xlsx(rows):
    cell = '<c t="inlineStr"><is><t>{}</t></is></c>'.format
    data = "".join(f"<row>{''.join(cell(escape(str(value))) for value in row)}</row>" for row in rows)
    space = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_OOXML}/officeDocument/2006/relationships"'
    members = {
        "xl/workbook.xml": f'<workbook {space}><sheets><sheet name="One" sheetId="1" r:id="r0"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _relationships(("worksheet", "worksheets/sheet1.xml")),
        "xl/worksheets/sheet1.xml": f"<worksheet {space}><sheetData>{data}</sheetData></worksheet>",
    }
    return _office("xl/workbook.xml", "spreadsheetml.sheet", members)


def pptx(*slides):
    space = f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main"'
    names = [f"slides/slide{number}.xml" for number in range(1, len(slides) + 1)]
    members = {
        f"ppt/{name}": f"<p:sld {space}><p:cSld><p:spTree><p:sp><p:txBody><a:p><a:r><a:t>{escape(text)}</a:t>"
        "</a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
        for name, text in zip(names, slides, strict=True)
    }
    members["ppt/presentation.xml"] = f"<p:presentation {space}/>"
    members["ppt/_rels/presentation.xml.rels"] = _relationships(*(("slide", name) for name in names))
    return _office("ppt/presentation.xml", "presentationml.presentation", members)


def odt(text, *, locked=False):
    base = "urn:oasis:names:tc:opendocument:xmlns"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f'<office:document-content xmlns:office="{base}:office:1.0" xmlns:text="{base}:text:1.0">'
            f"<office:body><office:text><text:p>{escape(text)}</text:p></office:text></office:body>"
            "</office:document-content>",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{base}:manifest:1.0">'
            f"{'<manifest:encryption-data/>' if locked else ''}</manifest:manifest>",
        }
    )


def epub(text, *, title="A book"):
    """Its `mimetype` comes last, as many programs wrongly write it."""
    return zipped(
        {
            "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
            '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
            "book.opf": f'<package xmlns="http://www.idpf.org/2007/opf"><metadata {_DUBLIN_CORE}>'
            f"<dc:title>{escape(title)}</dc:title></metadata>"
            '<manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
            '<spine><itemref idref="a"/></spine></package>',
            "a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{escape(text)}</p></body></html>',
            "mimetype": "application/epub+zip",
        }
    )


def rtf(text):
    spelled = "".join(chr(byte) if byte < 128 else f"\\'{byte:02x}" for byte in text.encode("cp1252"))
    return ("{\\rtf1\\ansi\\ansicpg1252 " + spelled + "\\par}").encode()


def mail(body, *, subject="Hello", attachments=None, html=None):
    """`attachments` maps file names to bytes. They are sent untyped, as many mailers do."""
    message = EmailMessage()
    message["From"], message["To"] = "José Ruiz <jose@example.com>", "ada@example.com"
    message["Subject"] = subject
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content in (attachments or {}).items():
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return message.as_bytes()


def compound(entries):
    """Microsoft's older container ([MS-CFB]), of up to 60 KB. A value is a stream, or a dict for a folder."""
    end, none = 0xFFFFFFFE, 0xFFFFFFFF
    sectors, table, small, small_table = bytearray(), [0xFFFFFFFD], bytearray(), []

    def place(content, area, chains, unit):
        first, count = len(chains), -(-len(content) // unit)
        area += content.ljust(count * unit, b"\0")
        chains += [*range(first + 1, first + count), end][:count]
        return first if count else end

    def describe(folder):
        """Each entry is the right-hand sibling of the one before. Returns the first one's number."""
        following = none
        for name in sorted(folder, key=lambda name: (len(name), name.upper()), reverse=True):
            if isinstance(content := folder[name], dict):
                directory.append((name, 1, following, describe(content), 0, 0))
            else:
                where = (small, small_table, 64) if len(content) < 4096 else (sectors, table, 512)
                directory.append((name, 2, following, none, place(content, *where), len(content)))
            following = len(directory)
        return following

    def entry(name, kind, right, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", name, len(name), kind, 1, none, right, child, start, size)

    def packed(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).ljust(-(-len(numbers) // 128) * 512, b"\xff")

    directory = []
    root = ("Root Entry", 5, none, describe(entries), place(bytes(small), sectors, table, 512), len(small))
    small_table_at = place(packed(small_table), sectors, table, 512)
    listing = b"".join(entry(*row) for row in [root, *directory])
    listing += struct.pack("<68xIII48x", none, none, none) * (-(len(directory) + 1) % 4)
    directory_at = place(listing, sectors, table, 512)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9I", 62, 3, 0xFFFE, 9, 6, 1, directory_at, 0, 4096, small_table_at,
        -(-len(small_table) // 128), end, 0, 0,
    )  # fmt: skip
    return header.ljust(512, b"\xff") + packed(table) + bytes(sectors)


def outlook_message(body, *, subject="Hello", attachments=None):
    entries = {
        "__properties_version1.0": bytes(32),
        "__substg1.0_0037001F": subject.encode("utf-16-le"),
        "__substg1.0_1000001F": body.encode("utf-16-le"),
    }
    for number, (name, content) in enumerate((attachments or {}).items()):
        entries[f"__attach_version1.0_#{number:08X}"] = {
            "__substg1.0_3707001F": name.encode("utf-16-le"),
            "__substg1.0_37010102": content,
        }
    return compound(entries)
