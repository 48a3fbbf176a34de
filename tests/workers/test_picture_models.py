import io
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from enrichd import InvalidInput, Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.models.image_match import ImageMatch
from enrichd_workers.models.image_tags import ImageTags
from support.corpus import CORPUS, needs_corpus
from support.models import prepared


def clock():
    face = Image.new("RGB", (400, 400), "white")
    pen = ImageDraw.Draw(face)
    pen.ellipse((10, 10, 390, 390), "ivory", "black", 12)
    for hour, place in {"12": (200, 55), "3": (350, 200), "6": (200, 345), "9": (50, 200)}.items():
        pen.text(place, hour, "black", ImageFont.load_default(50), anchor="mm")
    pen.line((130, 150, 200, 200, 310, 115), "black", 10)
    return face


def jpeg(picture, **options):
    picture.save(stream := io.BytesIO(), "JPEG", **options)
    return stream.getvalue()


def test_a_picture_is_tagged_best_first():
    found = run_worker(prepared(ImageTags, min_score=0, max_tags=3), jpeg(clock())).properties
    assert "clock" in found["tags"][0]
    assert [found["tagScores"][tag] for tag in found["tags"]] == sorted(
        found["tagScores"].values(), reverse=True
    )
    assert len(found["tags"]) == 3


@needs_corpus
@pytest.mark.parametrize(
    ("name", "tag"), [("Canon_40D.jpg", "common iguana"), ("baseball.gif", "ballplayer")]
)
def test_photos_are_tagged(name, tag):
    assert run_worker(prepared(ImageTags), CORPUS / "images" / name).properties["tags"] == [tag]


def test_a_file_that_is_no_picture_fails_plainly():
    with pytest.raises(Unprocessable, match="not a picture"):
        run_worker(prepared(ImageTags), b"hello", name="a.jpg")


@pytest.fixture(scope="module")
def matcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("references")
    (folder / "Cafe\u0301 Clock").mkdir()
    clock().save(folder / "Cafe\u0301 Clock" / "front.PNG")
    Image.effect_mandelbrot((300, 300), (-2, -1.5, 1, 1.5), 50).save(folder / "Fractal.jpg")
    for clutter in ("._Fractal.jpg", "Thumbs.db", "notes.txt"):
        (folder / clutter).write_text("not a picture")
    return prepared(ImageMatch, loading={"references": folder, "dtype": "landmark"})


def test_a_cropped_sideways_copy_takes_its_references_name(matcher):
    (exif := Image.Exif())[0x0112] = 6
    copy = jpeg(
        clock().crop((25, 20, 400, 380)).resize((250, 240)).rotate(90, expand=True), quality=50, exif=exif
    )
    match = run_worker(matcher, copy).only("landmark")
    assert (match.text, match.mime_type) == ("Café Clock", "text/plain")
    assert 0.7 < match.properties["score"] < 1


def test_an_unrelated_picture_takes_no_name(matcher):
    assert run_worker(matcher, jpeg(Image.linear_gradient("L"))).derived == []


def test_bad_references_are_named(tmp_path):
    with pytest.raises(InvalidInput, match="holds no pictures"):
        run_worker(ImageMatch, b"", config={"references": str(tmp_path)})
    shutil.copyfile(__file__, tmp_path / "Ann.jpg")
    with pytest.raises(InvalidInput, match=r"Ann\.jpg: The file is not a picture"):
        run_worker(ImageMatch, b"", config={"references": str(tmp_path)})
