"""Labels what a picture shows."""

from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker
from enrichd_workers.images.loading import PICTURE_TYPES, load_picture
from enrichd_workers.models import cache
from enrichd_workers.models.network import LOADED_SIDE, PictureNetwork


class ImageTags(Worker):
    handles = Handles(mime_types=PICTURE_TYPES)

    class Config(BaseModel):
        model: str = Field(default=cache.DEFAULTS["image-tags"], description="A ResNet's hub name or folder.")
        min_score: float = Field(default=0.3, ge=0, le=1)
        max_tags: int = Field(default=5, ge=1)

    def prepare(self) -> None:
        model = cache.obtain(self.config.model, "resnet")
        self.network = PictureNetwork(model)
        # ImageNet's labels list synonyms, such as "tabby, tabby cat".
        self._labels = [label.partition(",")[0] for label in model.card["labels"]]

    def execute(self, work: Work) -> None:
        scores = self.network(load_picture(work, LOADED_SIDE))
        tags: dict[str, float] = {}
        for best in scores.argsort()[::-1][: self.config.max_tags]:
            if scores[best] >= self.config.min_score:
                tags.setdefault(self._labels[best], round(float(scores[best]), 3))
        work.set("tags", list(tags))
        work.set("tagScores", tags)
