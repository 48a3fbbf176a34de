import pytest

from enrichd import EnrichdError, InvalidInput, RetryLater, Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.models.translate import Translate
from support.receiver import Receiver

FRENCH = "Bonjour, mon avion est arrivé en retard. Quand commence la réunion avec les nouveaux clients ?"


def translate(text, language=None, original=None, dtype="audio-to-text", **config):
    properties = {"language": language} if language else {}
    return run_worker(
        Translate, text, config=config, properties=properties, dtype=dtype, original_properties=original
    )


def test_spanish_is_detected_and_becomes_english():
    output = translate("Mi avión llegó tarde y la reunión es mañana.").only("to-english")
    assert "arrived late" in output.text and "meeting" in output.text
    assert (output.mime_type, output.properties) == ("text/plain", {"language": "en"})


@pytest.mark.parametrize("target", ["es", "es-MX", "Spanish"])
def test_the_target_is_read_from_the_original(target):
    result = translate(
        "Tomorrow morning", "en", {"targetLanguage": target}, toProperty="targetLanguage", to="fr"
    )
    assert result.only("to-spanish").text == "Mañana por la mañana"


def test_a_text_files_stated_language_is_used():
    assert translate("Hola", original={"language": "es"}, dtype="text").only("to-english").text == "Hello"


@pytest.mark.parametrize(
    ("text", "language"), [("Already  English.\r\n", "en"), ("12:30 – 14:00", None), ("", None)]
)
def test_one_output_is_written_when_there_is_nothing_to_translate(text, language):
    assert translate(text, language).only("to-english").text == text


def test_a_translation_is_not_translated():
    assert not translate("Hello", "en", dtype="to-english", to="es").handled


def test_a_long_run_of_data_passes_through():
    digits = "1234567890" * 15_000  # Apertium would need some ten minutes for it.
    assert (
        translate(f"El libro {digits} es rojo.", "es").only("to-english").text == f"The book {digits} is red."
    )


def test_symbols_and_names_survive():
    text = "Escribe a ann@example.com, Zbigniew.\n\n* El libro #4 [1] <b> ^ $5 \\ 2*3\n"
    output = translate(text, "es").only("to-english").text
    assert output.endswith("ann@example.com, Zbigniew.\n\n* The book #4 [1] <b> ^ $5 \\ 2*3\n")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"text": FRENCH}, "No translator from French to English"),
        ({"text": "Hello", "language": "en", "to": "ja"}, "No translator from English to Japanese"),
        ({"text": FRENCH, "language": "es"}, "Too few of the text's words are Spanish"),
        ({"text": "Bonjour", "language": "es"}, "Too few"),
        ({"text": "Привет, как дела у тебя сегодня?", "language": "es"}, "Too few"),
        ({"text": "我的飞机晚点了。会议什么时候开始？", "language": "es"}, "Too few"),
        ({"text": "Hm"}, "cannot be told"),
        ({"text": "Hola", "language": "Klingon"}, "not a language"),
        ({"text": "Hola", "toProperty": "targetLanguage"}, "no `targetLanguage` property"),
    ],
)
def test_what_cannot_be_translated_fails_with_a_reason(arguments, reason):
    with pytest.raises(Unprocessable, match=reason):
        translate(**arguments)


@pytest.mark.parametrize(
    "config", [{"to": "klingon"}, {"model": "some/model"}, {"endpoint": "x", "model": "m"}]
)
def test_a_bad_config_is_refused(config):
    with pytest.raises(InvalidInput):
        translate("Hola", **config)


def test_a_missing_apertium_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EnrichdError, match="apt install apertium"):
        translate("Hola", "es")


def completion(content, finish_reason="stop"):
    return 200, {}, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


def test_a_long_text_reaches_an_endpoint_in_whole_sentences():
    sentence, translated = "Le train part à midi.", "Der Zug fährt am Mittag."
    text = " ".join([sentence] * 400)

    def answer(request):
        return completion(request.json["messages"][-1]["content"].replace(sentence, translated))

    with Receiver(answer) as server:
        result = translate(text, "fr", to="de", endpoint=f"{server.url}/v1/", model="m", apiKey="k")
    assert result.only("to-german").text == " ".join([translated] * 400)
    first = server.requests[0]
    assert len(server.requests) == 3
    assert (first.path, first.headers["Authorization"], first.json["model"]) == (
        "/v1/chat/completions",
        "Bearer k",
        "m",
    )
    assert "from French to German" in first.json["messages"][0]["content"]


@pytest.mark.parametrize(
    ("answer", "error", "reason"),
    [
        (completion(FRENCH), Unprocessable, "untranslated"),
        (completion("Guten Tag, mein", "length"), Unprocessable, "cut off"),
        (completion(None), Unprocessable, "empty"),
        (
            completion("I am sorry, but I cannot help you with that request."),
            Unprocessable,
            "not in the language",
        ),
        ((200, {}, {"models": []}), Unprocessable, "not a chat completion"),
        ((401, {}, {}), Unprocessable, "credentials"),
        ((429, {}, {}), RetryLater, "429"),
    ],
)
def test_an_endpoints_bad_answer_is_never_stored(answer, error, reason):
    with Receiver(lambda request: answer) as server, pytest.raises(error, match=reason):
        translate(FRENCH, "fr", to="de", endpoint=server.url, model="m")
