"""The Azure workers, through the real SDK, against a loopback server. They have not been run against Azure."""

import sys

import pytest

from enrichd import EnrichdError, InvalidInput, RetryLater, Unprocessable
from enrichd_workers.images.azure import AzureImageOcr, AzureImageTags
from support import samples
from support.azure import azure_vision
from support.typed import run_typed

both = pytest.mark.parametrize("worker", [AzureImageOcr, AzureImageTags])


@pytest.fixture
def azure():
    with azure_vision() as server:
        yield server


def analysed(azure, worker, content=None, **config):
    return run_typed(worker, content or samples.photo(), "file", config=azure.config | config)


def test_ocr_gives_the_lines(azure):
    assert analysed(azure, AzureImageOcr).only("ocr").text == "Picture 1\n¿Qué tal?\n\n"


def test_tags_are_ranked_and_filtered(azure):
    expected = {"tags": ["dog", "grass"], "tagScores": {"dog": 0.99, "grass": 0.8}}
    assert analysed(azure, AzureImageTags).properties == expected
    assert analysed(azure, AzureImageTags, minConfidence=0.9).properties["tags"] == ["dog"]


@both
def test_the_service_gets_upright_pixels_and_no_exif(azure, worker):
    analysed(azure, worker, samples.photo(format="HEIF", orientation=6))
    assert [(sent.format, sent.size, dict(sent.getexif())) for sent in azure.pictures] == [
        ("JPEG", (120, 80), {})
    ]


@both
@pytest.mark.parametrize("size", [(17_000, 100), (20, 20)])
def test_pictures_outside_the_services_limits_are_fitted(azure, worker, size):
    analysed(azure, worker, samples.saved(samples.scene(size)))
    assert len(azure.pictures) == 1


@both
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": "37"}, 37), ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, 3600), ({}, 10)],
)
def test_throttling_postpones_the_task(azure, worker, headers, seconds):
    azure.script = [(429, headers)]
    with pytest.raises(RetryLater) as raised:
        analysed(azure, worker)
    assert raised.value.seconds == seconds


def test_throttling_on_a_later_page_does_not_pay_for_pages_twice(azure):
    azure.script = [None, (429, {"Retry-After": "0"})]
    text = (
        analysed(azure, AzureImageOcr, samples.pdf(samples.scene(), "Typed", samples.scene()))
        .only("ocr")
        .text
    )
    assert (text.count("Picture"), len(azure.pictures), azure.script) == (2, 2, [])


@both
def test_a_bad_key_fails_at_once_and_is_not_quoted(azure, worker):
    with pytest.raises(Unprocessable, match=r"\(401\)\. Check config\.key") as raised:
        analysed(azure, worker, key="a-wrong-key")
    assert "a-wrong-key" not in str(raised.value)


def test_a_refused_request_names_the_services_reason(azure):
    with pytest.raises(Unprocessable, match="400 NotSupportedLanguage"):
        analysed(azure, AzureImageTags, language="xx")


def test_an_outage_is_left_to_the_usual_retries(azure):
    azure.script = [(503, {})]
    with pytest.raises(RuntimeError, match="503"):
        analysed(azure, AzureImageTags)


def test_a_redirect_is_not_followed(azure):
    azure.script = [(307, {"Location": azure.config["endpoint"] + "elsewhere"})]
    with pytest.raises(Unprocessable, match="307"):
        analysed(azure, AzureImageTags)


def test_missing_settings_and_a_missing_sdk_are_named(azure, monkeypatch):
    with pytest.raises(InvalidInput, match=r"config\.endpoint.*config\.key"):
        run_typed(AzureImageOcr, samples.photo(), "file")
    monkeypatch.setitem(sys.modules, "azure.ai.vision.imageanalysis", None)
    with pytest.raises(EnrichdError, match="`azure` extra"):
        analysed(azure, AzureImageOcr)
