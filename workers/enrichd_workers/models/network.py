"""Runs a converted picture model."""

from typing import TYPE_CHECKING

from enrichd import available_cpus
from enrichd_workers.models.cache import Model

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

LOADED_SIDE = 448
"""The longest side at which to load a picture, which leaves the network enough of one twice as wide as high."""


class PictureNetwork:
    def __init__(self, model: Model) -> None:
        import numpy as np
        import onnxruntime

        card, options = model.card, onnxruntime.SessionOptions()
        options.intra_op_num_threads = available_cpus()
        # Spinning threads would use up a pod's CPU quota between tasks.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(
            model.folder / "model.onnx", options, ["CPUExecutionProvider"]
        )
        self._side = card["side"]
        self._mean, self._deviation = (255 * np.array(card[key], np.float32) for key in ("mean", "deviation"))

    def __call__(self, picture: "Image") -> "NDArray[np.float32]":
        """Looks at the largest square in the middle of an RGB picture."""
        import numpy as np
        from PIL import ImageOps

        pixels = (np.asarray(ImageOps.fit(picture, (self._side, self._side))) - self._mean) / self._deviation
        vector: NDArray[np.float32] = self.session.run(None, {"picture": pixels.transpose(2, 0, 1)[None]})[0][
            0
        ]
        return vector
