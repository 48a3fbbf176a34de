apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: word-count
spec:
  config:
    shortest: 2
  code: |
    from pydantic import BaseModel

    from enrichd import Handles, Work, Worker


    class WordCount(Worker):
        """Counts the words of any file from which text was extracted."""

        handles = Handles(dtypes=["text"])

        class Config(BaseModel):
            shortest: int = 1

        def execute(self, work: Work) -> None:
            words = [word for word in work.text().split() if len(word) >= self.config.shortest]
            work.set("wordCount", len(words), on="source")
