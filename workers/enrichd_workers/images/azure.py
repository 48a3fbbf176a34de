"""OCR and tags by Azure AI Vision's Image Analysis 4.0, through Microsoft's SDK."""

from typing import TYPE_CHECKING, Any

from PIL import Image
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from enrichd import EnrichdError, Handles, RetryLater, Unprocessable, Work, Worker
from enrichd_workers.documents.reading import derive_text
from enrichd_workers.hooks.http import seconds_to_wait
from enrichd_workers.images.loading import PICTURE_TYPES, as_jpeg, load_picture
from enrichd_workers.images.pages import SCAN_TYPES, pages_to_read

if TYPE_CHECKING:
    from azure.ai.vision.imageanalysis.models import ImageAnalysisResult

# The service takes up to 20 MB, with sides above 50 and below 16,000 pixels. Pure noise, which compresses
# worst, comes to about 15 MB as a JPEG of this size and quality.
_LONGEST_FOR_TEXT, _QUALITY = 4096, 90
_LONGEST_FOR_TAGS = 1024
_SHORTEST = 51
_DEFAULT_WAIT_SECONDS = 10


class _Connection(BaseModel):
    endpoint: HttpUrl = Field(description="Such as https://NAME.cognitiveservices.azure.com.")
    key: SecretStr = Field(
        min_length=1, description="The resource's key. Write ${VARIABLE} to keep it secret."
    )


class _AzureWorker(Worker):
    def prepare(self) -> None:
        try:
            from azure.ai.vision.imageanalysis import ImageAnalysisClient
            from azure.core.credentials import AzureKeyCredential
        except ImportError as error:
            raise EnrichdError(
                "Azure's SDK is not installed. Install enrichd with its `azure` extra."
            ) from error
        self._client = ImageAnalysisClient(
            str(self.config.endpoint).rstrip("/"),
            AzureKeyCredential(self.config.key.get_secret_value().strip()),
            permit_redirects=False,  # The key would follow.
            connection_timeout=15,
            read_timeout=120,
        )

    def _analyze(
        self, picture: Image.Image, feature: str, *, retries: int = 0, language: str | None = None
    ) -> "ImageAnalysisResult":
        """Sends pixels only: the service sees neither the file's name nor its EXIF data."""
        from azure.ai.vision.imageanalysis.models import VisualFeatures
        from azure.core.exceptions import HttpResponseError

        if min(picture.size) < _SHORTEST:
            paper = Image.new("RGB", (max(picture.width, _SHORTEST), max(picture.height, _SHORTEST)), "white")
            paper.paste(picture)
            picture = paper
        try:
            return self._client.analyze(
                as_jpeg(picture, _QUALITY),
                [VisualFeatures(feature)],
                language=language,
                retry_total=retries,
                retry_status=retries,
            )
        except HttpResponseError as error:
            raise _explained(error) from None


class AzureImageOcr(_AzureWorker):
    """Reads the text in pictures and scanned pages with Azure AI Vision."""

    handles = Handles(mime_types=SCAN_TYPES)
    timeout_seconds = 3600

    class Config(_Connection):
        max_pages: int = Field(default=200, ge=1, description="A file with more scanned pages is refused.")

    def execute(self, work: Work) -> None:
        pages = pages_to_read(work, longest=_LONGEST_FOR_TEXT, most=self.config.max_pages, grey=False)
        derive_text(work, "ocr", (self._read(page, number) for number, page in enumerate(pages)))

    def _read(self, page: Image.Image, number: int) -> str:
        # Throttled on a later page, the task waits where it is: starting over would pay for pages twice,
        # and would never get through a file that is longer than a minute's quota.
        found = self._analyze(page, "read", retries=8 if number else 0).read
        blocks = found.blocks if found else []
        return "".join("\n".join(line.text for line in block.lines) + "\n\n" for block in blocks)


class AzureImageTags(_AzureWorker):
    """Tags pictures with Azure AI Vision."""

    handles = Handles(mime_types=PICTURE_TYPES)

    class Config(_Connection):
        min_confidence: float = Field(default=0.5, ge=0, le=1, description="Less certain tags are dropped.")
        language: str = Field(default="en", description="The language of the tags.")

    def execute(self, work: Work) -> None:
        found = self._analyze(
            load_picture(work, _LONGEST_FOR_TAGS), "tags", language=self.config.language
        ).tags
        ranked = sorted(found.list if found else [], key=lambda tag: -tag.confidence)
        scores = {
            tag.name: round(tag.confidence, 3)
            for tag in ranked
            if tag.confidence >= self.config.min_confidence
        }
        work.set("tags", list(scores))
        work.set("tagScores", scores)


def _explained(error: Any) -> Exception:
    status = error.status_code or 0
    code = (error.error.innererror.get("code") or error.error.code) if error.error else None
    if status == 429:
        seconds = seconds_to_wait(error.response.headers.get("Retry-After"), _DEFAULT_WAIT_SECONDS)
        return RetryLater("Azure is throttling requests.", seconds=seconds)
    if status in (401, 403, 404) or 300 <= status < 400:
        return Unprocessable(
            f"Azure refused the request ({status}). Check config.key, config.endpoint and the resource's quota, "
            "then run `enrichd reprocess` on the failed tasks."
        )
    if 400 <= status < 500 and status != 408:
        return Unprocessable(
            f"Azure refused the picture ({status} {code or 'with no code'}). "
            "Check that the resource's region offers this feature and language."
        )
    return RuntimeError(f"Azure could not answer ({status}).")
