"""A worker with a library of its own and an API key."""

import httpx
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from enrichd import Handles, RetryLater, Unprocessable, Work, Worker

INSTRUCTION = "Summarise the user's document in two sentences."


class Summarise(Worker):
    """Asks a chat-completions service for a summary of each document."""

    handles = Handles(dtypes=["text"])

    class Config(BaseModel):
        url: HttpUrl = Field(description="The service's chat-completions endpoint.")
        model: str
        api_key: SecretStr
        characters: int = Field(default=20_000, gt=0, description="How much of each text is sent.")

    def prepare(self) -> None:
        key = self.config.api_key.get_secret_value()
        self.http = httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=60)

    def execute(self, work: Work) -> None:
        messages = [
            {"role": "system", "content": INSTRUCTION},
            {"role": "user", "content": work.text()[: self.config.characters]},
        ]
        answer = self.http.post(str(self.config.url), json={"model": self.config.model, "messages": messages})
        if answer.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise RetryLater("The service asks for a pause.", seconds=30)
        if answer.is_client_error:  # The same request would be refused again.
            raise Unprocessable(f"The service answered {answer.status_code}. Check the key and the model.")
        answer.raise_for_status()  # Any other exception is retried.
        work.derive("summary", answer.json()["choices"][0]["message"]["content"])
