apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: langdetect
spec:
  pipe: langdetect-in
  code: |
    import py3langid

    from enrichd import Work, Worker


    class LangDetect(Worker):
        """Adds a field to each message, and sends it on."""

        def execute(self, work: Work) -> None:
            language, _ = py3langid.classify(work.bytes())
            fields = work.message["fields"] | {"LANGUAGE": [{"data": language}]}
            work.emit("record-in", work.message | {"fields": fields})
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: record
spec:
  pipe: record-in
  code: |
    from enrichd import Work, Worker


    class Record(Worker):
        """Keeps the fields that a message arrives with as a property of its file."""

        def execute(self, work: Work) -> None:
            work.set("fields", {name: values[0]["data"] for name, values in work.message["fields"].items()})
