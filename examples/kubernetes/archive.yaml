apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: line-count
spec:
  code: |
    from enrichd import Handles, Work, Worker


    class LineCount(Worker):
        handles = Handles(dtypes=["text"])

        def execute(self, work: Work) -> None:
            work.set("lineCount", len(work.text().splitlines()), on="source")
---
apiVersion: enrichd.dev/v1alpha1
kind: GlobBatch
metadata:
  name: archive
spec:
  source:
    volume:
      persistentVolumeClaim: {claimName: archive}
  batchDefinition: "reports/**"
