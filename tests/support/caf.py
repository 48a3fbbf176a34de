"""The batch of worker-globfilter's own documentation, and the document that it must produce."""

PARTIAL = "74c98be740b44d64b5b7a4e224555917"

BATCH = {
    "batchDefinition": "input-sub-folder/**.txt",
    "batchType": "GlobPattern",
    "taskMessageType": "DocumentMessage",
    "taskMessageParams": {
        "pi:datastorePartialReference": PARTIAL,
        "field:binaryFile": "CONTENT",
        "field:fileName": "FILE_NAME",
        "field:binaryFileReference": "STORAGE_REFERENCE",
        "newField:aNewField": "aNewFieldValue",
        "cd:aCustomDataField": "aCustomDataFieldValue",
    },
    "targetPipe": "langdetect-in",
}


def expected_document(uuid, file_name):
    return {
        "fields": {
            "aNewField": [{"data": "aNewFieldValue"}],
            "CONTENT": [{"data": f"{PARTIAL}/{uuid}", "encoding": "storage_ref"}],
            "FILE_NAME": [{"data": file_name}],
            "STORAGE_REFERENCE": [{"data": f"{PARTIAL}/{uuid}"}],
        },
        "customData": {"aCustomDataField": "aCustomDataFieldValue"},
    }
