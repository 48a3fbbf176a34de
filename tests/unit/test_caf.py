import base64
import json

import msgspec
import pytest

from enrichd import InvalidInput, caf
from enrichd.wire.control import BatchRequest
from support.caf import BATCH, expected_document


def check(**changes):
    caf.check_batch(msgspec.convert(BATCH | changes, BatchRequest))


def partial(value):
    return {"taskMessageParams": {"pi:datastorePartialReference": value}}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"batchType": "com.example.plugins.GlobPattern"},
        {"taskMessageParams": None, "targetPipe": None},
        partial(""),
        partial("case/7/"),
        *(
            {"batchDefinition": pattern}
            for pattern in ["**", ".hidden/...", "{/a,b}", "{,**/}x", "a/..*", "*/*"]
        ),
    ],
    ids=str,
)
def test_sound_batches_pass(changes):
    check(**changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"batchDefinition": "*.{txt"}, "character 3: '{' is never closed"),
        ({"batchDefinition": ""}, "batchDefinition is empty"),
        ({"batchDefinition": "docs/"}, "add '**'"),
        *(
            ({"batchDefinition": pattern}, "relative to the source")
            for pattern in ["/etc/*", "./a", "../*", "a//b", "a/../b", "{/a,../b}", "**/..", "/"]
        ),
        ({"batchType": "Zip"}, "batchType 'Zip' is not known"),
        ({"taskMessageType": "documentMessage"}, "taskMessageType 'documentMessage' is not known"),
        ({"taskMessageParams": {"newfield:a": "b"}}, "'newfield:a' has no known prefix"),
        ({"taskMessageParams": {"cd": "b"}}, "'cd' has no known prefix"),
        ({"taskMessageParams": {"cd:": "b"}}, "has no name"),
        ({"taskMessageParams": {"cd:a": "\0"}}, "holds a NUL"),
        ({"taskMessageParams": {"field:filename": "b"}}, "'field:fileName'"),
        ({"taskMessageParams": {"pi:other": "b"}}, "'pi:other' is not known"),
        ({"taskMessageParams": {"cd:a": "b" * 200_000}}, "more than 128 KiB"),
        *((partial(value), "escapes the store") for value in ["..", "a/../../b", "/etc", "a\\b", "/"]),
        ({"targetPipe": "a.>"}, "not a valid targetPipe"),
        ({"targetPipe": ""}, "not a valid targetPipe"),
    ],
    ids=lambda value: ascii(value)[:60],
)
def test_a_bad_batch_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InvalidInput) as refusal:
        check(**changes)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        pytest.param(BATCH["taskMessageParams"], expected_document("id", "Match.txt"), id="the example"),
        pytest.param(None, {}, id="empty members are left out"),
        pytest.param({"cd:a:b": "c"}, {"customData": {"a:b": "c"}}, id="keys split at the first colon"),
        pytest.param(
            {"field:binaryFileReference": "R", "pi:datastorePartialReference": ""},
            {"fields": {"R": [{"data": "id"}]}},
            id="no partial reference",
        ),
        pytest.param(
            {
                "newField:A": "new",
                "field:fileName": "B",
                "field:binaryFile": "B",
                "field:binaryFileReference": "A",
            },
            {"fields": {"A": [{"data": "new"}], "B": [{"data": "Match.txt"}]}},
            id="colliding names",
        ),
    ],
)
def test_document(params, expected):
    assert caf.document(params, ref="id", file_name="Match.txt") == expected


def test_the_envelope_is_version_3_with_base64_data():
    data = expected_document("id", "Größe\n.txt")
    message = json.loads(caf.task_message("langdetect-in", "7.1", data))
    assert json.loads(base64.b64decode(message.pop("taskData"), validate=True)) == data
    assert message.pop("sourceInfo").keys() == {"name", "version"}
    assert message == {
        "version": 3,
        "taskId": "7.1",
        "taskClassifier": "DocumentWorker",
        "taskApiVersion": 1,
        "taskStatus": "NEW_TASK",
        "context": {},
        "to": "langdetect-in",
        "tracking": None,
    }
