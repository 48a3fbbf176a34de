"""The names of file formats: by extension, and by family."""

import mimetypes
import posixpath

UNKNOWN = "application/octet-stream"
PLAIN = "text/plain"
PDF = "application/pdf"
HTML = "text/html"
MAIL = "message/rfc822"
MBOX = "application/mbox"
RTF = "application/rtf"
EPUB = "application/epub+zip"
ZIP = "application/zip"
DOC = "application/msword"
PPT = "application/vnd.ms-powerpoint"
MSG = "application/vnd.ms-outlook"
_OOXML = "application/vnd.openxmlformats-officedocument."
DOCX = _OOXML + "wordprocessingml.document"
XLSX = _OOXML + "spreadsheetml.sheet"
PPTX = _OOXML + "presentationml.presentation"
_ODF = "application/vnd.oasis.opendocument."
ODT = _ODF + "text"

# Office's zipped formats, each with the plain one whose reader it shares.
OFFICE_PACKAGES = {
    ".docx": (DOCX, DOCX),
    ".docm": ("application/vnd.ms-word.document.macroenabled.12", DOCX),
    ".dotx": (_OOXML + "wordprocessingml.template", DOCX),
    ".xlsx": (XLSX, XLSX),
    ".xlsm": ("application/vnd.ms-excel.sheet.macroenabled.12", XLSX),
    ".xltx": (_OOXML + "spreadsheetml.template", XLSX),
    ".pptx": (PPTX, PPTX),
    ".pptm": ("application/vnd.ms-powerpoint.presentation.macroenabled.12", PPTX),
    ".ppsx": (_OOXML + "presentationml.slideshow", PPTX),
    ".potx": (_OOXML + "presentationml.template", PPTX),
}
XLSB = "application/vnd.ms-excel.sheet.binary.macroenabled.12"
_OTHER_PACKAGES = {
    ".xlsb": XLSB,
    ".odt": ODT,
    ".ods": _ODF + "spreadsheet",
    ".odp": _ODF + "presentation",
    ".ott": _ODF + "text-template",
    ".ots": _ODF + "spreadsheet-template",
    ".otp": _ODF + "presentation-template",
    ".epub": EPUB,
}
_COMPOUND = {
    ".doc": DOC,
    ".xls": "application/vnd.ms-excel",
    ".ppt": PPT,
    ".msg": MSG,
}
_TEXTUAL = {
    ".eml": MAIL,
    ".mbox": MBOX,
    ".xhtml": "application/xhtml+xml",
    ".xml": "application/xml",
    ".json": "application/json",
    ".jsonl": "application/x-ndjson",
    ".ndjson": "application/x-ndjson",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".toml": "application/toml",
}
PACKAGE_TYPES = [*(mime_type for mime_type, _ in OFFICE_PACKAGES.values()), *_OTHER_PACKAGES.values()]
"""Documents that are zip files."""
COMPOUND_TYPES = list(_COMPOUND.values())
"""Documents in Microsoft's older container."""
TEXTUAL_TYPES = list(dict.fromkeys(_TEXTUAL.values()))
"""Types outside `text/*` whose content is text."""
DOCUMENT_TYPES = ["text/*", PDF, RTF, *PACKAGE_TYPES, *COMPOUND_TYPES, *TEXTUAL_TYPES]

COMPOUND_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")

_SYNONYMS = {
    "application/csv": "text/csv",
    "application/x-gzip": "application/gzip",
    "application/x-zip-compressed": ZIP,
    "audio/x-flac": "audio/flac",
    "audio/x-hx-aac-adts": "audio/aac",
    "audio/x-m4a": "audio/mp4",
    "audio/x-wav": "audio/wav",
    "image/x-ms-bmp": "image/bmp",
    "image/heic-sequence": "image/heic",
    "image/heif-sequence": "image/heif",
    "text/rtf": RTF,
    "text/xml": "application/xml",
    "video/x-m4v": "video/mp4",
}
# Python's own table, and not the machine's, so that every pod gives the same answer.
_BY_EXTENSION = {
    **mimetypes.MimeTypes().types_map[True],
    **{extension: mime_type for extension, (mime_type, _) in OFFICE_PACKAGES.items()},
    **_OTHER_PACKAGES,
    **_COMPOUND,
    **_TEXTUAL,
    ".flac": "audio/flac",
    ".heic": "image/heic",
    ".ics": "text/calendar",
    ".js": "text/javascript",
    ".log": PLAIN,
    ".m2ts": "video/mp2t",
    ".m4a": "audio/mp4",
    ".markdown": "text/markdown",
    ".md": "text/markdown",
    ".mkv": "video/x-matroska",
    ".mts": "video/mp2t",
    ".ogg": "audio/ogg",
    ".rtf": RTF,
    ".webp": "image/webp",
    ".wma": "audio/x-ms-wma",
    ".wmv": "video/x-ms-wmv",
}


def canonical(mime_type: str) -> str:
    return _SYNONYMS.get(mime_type.lower(), mime_type.lower())


def extension_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def by_name(name: str) -> str | None:
    found = _BY_EXTENSION.get(extension_of(name))
    return canonical(found) if found else None


def is_textual(mime_type: str) -> bool:
    return (
        mime_type.startswith("text/") or mime_type in TEXTUAL_TYPES or mime_type.endswith(("+xml", "+json"))
    )
