"""image-metadata, thumbnail and image-ocr."""

import io
import sys

import pytest
from PIL import ExifTags, Image, ImageChops, ImageCms, ImageOps
from PIL.TiffImagePlugin import IFDRational

from enrichd import EnrichdError, InvalidInput, Unprocessable
from enrichd_workers.images.metadata import ImageMetadata
from enrichd_workers.images.ocr import ImageOcr
from enrichd_workers.images.thumbnail import Thumbnail
from support import samples
from support.samples import BLUE, GREEN, RED, WHITE
from support.typed import run_typed

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"]
PARAGRAPH = "\n".join(
    [
        "The harbour opens at seven in the morning.",
        "Every boat must carry a lantern and a bell.",
        "Visitors should report to the main office,",
        "where the keeper will show them the way.",
    ]
)


def metadata_of(content):
    return run_typed(ImageMetadata, content, "file").properties


def thumbnail_of(content, **config):
    file = run_typed(Thumbnail, content, "file", config=config).only("thumbnail")
    assert (file.mime_type, file.preview) == ("image/jpeg", True)
    picture = Image.open(io.BytesIO(file.data))
    assert file.properties == {"width": picture.width, "height": picture.height}
    return picture


def assert_quarters(picture, colours):
    places = [(picture.width * x // 4, picture.height * y // 4) for y in (1, 3) for x in (1, 3)]
    assert [picture.getpixel(place) for place in places] == [pytest.approx(rgb, abs=30) for rgb in colours]


@pytest.mark.parametrize("format", FORMATS)
def test_date_device_place_and_heading(format):
    assert metadata_of(samples.photo(format=format)) == {
        "width": 120,
        "height": 80,
        "displayWidth": 120,
        "displayHeight": 80,
        "orientation": 1,
        "rotation": 0,
        "flipped": False,
        "deviceMake": "Acme",
        "deviceModel": "Pocket 3",
        "takenAt": "2024-05-17T09:30:00",
        "location": {"lat": -33.86, "lon": 151.21},
        "heading": 270.5,
    }


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", FORMATS)
def test_every_orientation_is_reported_and_undone(format, orientation):
    photo = samples.photo(format=format, orientation=orientation)
    found = metadata_of(photo)
    stored = samples.scene().transpose(samples.STORED_AS[orientation]) if orientation > 1 else samples.scene()
    assert (found["orientation"], found["width"], found["height"]) == (orientation, *stored.size)
    assert (found["displayWidth"], found["displayHeight"]) == (120, 80)
    corrected = (ImageOps.mirror(stored) if found["flipped"] else stored).rotate(
        -found["rotation"], expand=True
    )
    assert corrected == samples.scene()

    thumbnail = thumbnail_of(photo, size=60)
    assert thumbnail.size == (60, 40)
    assert_quarters(thumbnail, [RED, GREEN, BLUE, WHITE])
    assert not thumbnail.getexif()


def test_heic_has_its_metadata_without_the_decoder_and_its_thumbnail_names_the_extra(monkeypatch):
    photo = samples.photo((51, 33), format="HEIF", orientation=6)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    found = metadata_of(photo)
    assert (found["width"], found["height"], found["rotation"], found["deviceMake"]) == (33, 51, 90, "Acme")
    with pytest.raises(Unprocessable, match="`heic` extra"):
        thumbnail_of(photo)


@pytest.mark.parametrize(
    ("gps", "location"),
    [
        pytest.param({1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)}, None, id="no fix"),
        pytest.param({1: "N", 2: (95, 0, 0), 3: "E", 4: (1, 0, 0)}, None, id="beyond the pole"),
        pytest.param({1: "N", 2: (IFDRational(0, 0),) * 3, 3: "E", 4: (1, 0, 0)}, None, id="unknown"),
        pytest.param({1: "N", 2: (10, 0, 0)}, None, id="no longitude"),
        pytest.param(
            {1: "N", 2: (40, 25.5, IFDRational(0, 0)), 3: "W", 4: (0, 30, 0)},
            {"lat": 40.425, "lon": -0.5},
            id="decimal minutes",
        ),
    ],
)
def test_odd_locations(gps, location):
    assert metadata_of(samples.photo(gps=gps)).get("location") == location


@pytest.mark.parametrize(
    ("moment", "offset", "expected"),
    [
        ("2024:05:17 09:30:00", "-05:00", "2024-05-17T09:30:00-05:00"),
        ("2024-05-17 09:30", "   :  ", "2024-05-17T09:30:00"),
        ("0000:00:00 00:00:00", "", None),
        ("    :  :     :  :  ", "", None),
    ],
)
def test_odd_dates(moment, offset, expected):
    details = {ExifTags.Base.DateTimeOriginal: moment, ExifTags.Base.OffsetTimeOriginal: offset}
    assert metadata_of(samples.photo(details=details)).get("takenAt") == expected


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_garbled_exif_spoils_neither_the_size_nor_the_thumbnail():
    photo = samples.saved(samples.scene(), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffnonsense")
    assert metadata_of(photo)["width"] == 120
    assert_quarters(thumbnail_of(photo), [RED, GREEN, BLUE, WHITE])


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "GIF"), ("P", "BMP")])
def test_other_colour_modes_keep_their_colours(mode, format):
    thumbnail = thumbnail_of(samples.saved(samples.scene((600, 400)).convert(mode), format))
    assert thumbnail.size == (256, 171)
    assert_quarters(thumbnail, [RED, GREEN, BLUE, WHITE])


@pytest.mark.parametrize(
    ("mode", "format"), [("RGBA", "PNG"), ("RGBA", "WEBP"), ("P", "PNG"), ("RGBA", "GIF")]
)
def test_transparency_becomes_white(mode, format):
    picture = samples.scene((600, 400)).convert("RGBA")
    picture.paste((0, 0, 0, 0), (0, 0, 300, 200))
    assert_quarters(thumbnail_of(samples.saved(picture.convert(mode), format)), [WHITE, GREEN, BLUE, WHITE])


@pytest.mark.parametrize(
    ("mode", "value", "format", "grey"),
    [
        ("I;16", 32768, "PNG", 128),
        ("I;16B", 32768, "TIFF", 128),
        ("1", 1, "TIFF", 255),
        ("LA", (0, 0), "PNG", 255),
    ],
)
def test_greys_of_any_depth_keep_their_brightness(mode, value, format, grey):
    assert_quarters(
        thumbnail_of(samples.saved(Image.new(mode, (600, 400), value), format)), [(grey,) * 3] * 4
    )


def test_a_colour_profile_is_applied_and_a_broken_one_is_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    assert_quarters(
        thumbnail_of(samples.saved(samples.scene(), icc_profile=swapped)), [BLUE, GREEN, RED, WHITE]
    )
    assert_quarters(thumbnail_of(samples.saved(samples.scene(), icc_profile=b"?")), [RED, GREEN, BLUE, WHITE])


@pytest.mark.parametrize(("size", "expected"), [((40, 30), (40, 30)), ((5000, 2), (256, 1))])
def test_a_thumbnail_is_never_enlarged_and_never_empty(size, expected):
    assert thumbnail_of(samples.saved(samples.scene(size))).size == expected


def test_a_pdf_shows_its_first_page():
    thumbnail = thumbnail_of(samples.pdf(samples.scene((400, 800)), "Second"))
    assert thumbnail.size == (128, 256)
    assert_quarters(thumbnail, [RED, GREEN, BLUE, WHITE])


def ocr_of(content, **config):
    return [file.text.strip() for file in run_typed(ImageOcr, content, "file", config=config).derived]


def test_ocr_reads_a_photo_that_is_stored_mirrored_and_sideways():
    assert ocr_of(samples.photo(picture=samples.lettering("Harbour office"), orientation=5)) == [
        "Harbour office"
    ]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_ocr_reads_a_scan_that_was_fed_the_wrong_way(degrees):
    page = samples.lettering(PARAGRAPH, size=(1100, 400)).rotate(degrees, expand=True)
    assert ocr_of(samples.saved(page))[0].split() == PARAGRAPH.split()


def test_ocr_reads_the_part_of_a_page_that_lies_in_shadow():
    page = samples.lettering(PARAGRAPH, size=(1100, 400)).convert("L")
    light = Image.linear_gradient("L").resize(page.size).point(lambda value: 60 + value * 0.75)
    assert ocr_of(samples.saved(ImageChops.multiply(page, light)))[0].split() == PARAGRAPH.split()


def test_ocr_reads_only_the_scanned_pages_of_a_pdf():
    document = samples.pdf("Typed words", samples.lettering("Scanned words"), "")
    assert ocr_of(document) == ["Scanned words"]


def test_ocr_reads_every_page_of_a_tiff_up_to_the_limit():
    pages = samples.saved(samples.lettering("First"), "TIFF", append_images=[samples.lettering("Second")])
    assert ocr_of(pages) == ["First\n\nSecond"]
    with pytest.raises(Unprocessable, match="maxPages"):
        ocr_of(pages, maxPages=1)


def test_ocr_finds_nothing_in_a_picture_without_text():
    assert ocr_of(samples.photo((600, 400))) == []


def test_ocr_uses_the_configured_languages():
    page = samples.saved(samples.drawn_page("El señor llegará mañana"))
    assert ocr_of(page, languages=["spa"]) == ["El señor llegará mañana"]


def test_ocr_names_what_to_install(monkeypatch, tmp_path):
    with pytest.raises(InvalidInput, match=r"no language 'es'; it has .*spa"):
        ocr_of(samples.photo(), languages=["es"])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EnrichdError, match="apt-get install tesseract-ocr"):
        ocr_of(samples.photo())
