"""Picture models, as ONNX graphs from one normalised picture to one vector."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from enrichd_workers.models.conversion import Card, Checkpoint

_SIDE = 224
_INPUT = "picture"


class _Graph:
    def __init__(self, weights: Checkpoint) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its output's name. An input is such a name, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, x: str, name: str) -> str:
        return self("Add", self("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def save(self, output: str, target: Path) -> Card:
        picture = helper.make_tensor_value_info(_INPUT, TensorProto.FLOAT, [1, 3, _SIDE, _SIDE])
        vector = helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, None])
        graph = helper.make_graph(self._nodes, "model", [picture], [vector], self._constants)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        onnx.save(model, target / "model.onnx")
        preprocessing = self.weights.document("preprocessor_config.json")
        return {"side": _SIDE, "mean": preprocessing["image_mean"], "deviation": preprocessing["image_std"]}

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self._constants)}"))
        return self._constants[-1].name


def resnet(weights: Checkpoint, target: Path) -> Card:
    """The vector holds the probability of each label."""
    add, config = _Graph(weights), weights.config
    if "classifier.1.weight" not in weights:
        sys.exit("It has no labels. Choose a ResNet that was trained to classify pictures.")

    def convolve(x: str, name: str, stride: int) -> str:
        kernel = weights[f"{name}.convolution.weight"]
        x = add("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(weights[f"{name}.normalization.{part}"] for part in parts))

    x = add("Relu", convolve(_INPUT, "resnet.embedder.embedder", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    bottleneck = config["layer_type"] == "bottleneck"
    strided_step = 1 if bottleneck and not config.get("downsample_in_bottleneck") else 0
    for stage, depth in enumerate(config["depths"]):
        for block in range(depth):
            at = f"resnet.encoder.stages.{stage}.layers.{block}"
            stride = 2 if block == 0 and (stage or config["downsample_in_first_stage"]) else 1
            shortcut = (
                convolve(x, f"{at}.shortcut", stride) if f"{at}.shortcut.convolution.weight" in weights else x
            )
            for step in range(3 if bottleneck else 2):
                x = convolve(
                    add("Relu", x) if step else x, f"{at}.layer.{step}", stride if step == strided_step else 1
                )
            x = add("Relu", add("Add", x, shortcut))
    scores = add.linear(add("Flatten", add("GlobalAveragePool", x)), "classifier.1")
    return add.save(add("Softmax", scores), target) | {"labels": weights.labels}


def dinov2(weights: Checkpoint, target: Path) -> Card:
    """The vector has length 1, so the product of two is their cosine similarity."""
    add, config = _Graph(weights), weights.config
    width, heads, patch = config["hidden_size"], config["num_attention_heads"], config["patch_size"]

    def norm(x: str, name: str) -> str:
        scale, shift = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return add("LayerNormalization", x, scale, shift, epsilon=config["layer_norm_eps"])

    def by_head(x: str, name: str, order: list[int]) -> str:
        return add("Transpose", add("Reshape", add.linear(x, name), [-1, heads, width // heads]), perm=order)

    # The positions were learnt on a finer grid of patches, and are resampled to this one.
    positions, learnt, grid = (
        weights["embeddings.position_embeddings"][0],
        config["image_size"] // patch,
        _SIDE // patch,
    )
    places = add(
        "Resize",
        positions[1:].T.reshape(1, width, learnt, learnt),
        "",
        "",
        [1, width, grid, grid],
        mode="cubic",
    )
    projection = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = add("Add", add("Conv", _INPUT, *projection, strides=[patch] * 2), places)
    patches = add("Transpose", add("Reshape", patches, [width, -1]), perm=[1, 0])
    x = add("Concat", weights["embeddings.cls_token"][0] + positions[:1], patches, axis=0)
    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{number}"
        y, attention = norm(x, f"{at}.norm1"), f"{at}.attention.attention"
        scores = add(
            "MatMul", by_head(y, f"{attention}.query", [1, 0, 2]), by_head(y, f"{attention}.key", [1, 2, 0])
        )
        shares = add("Softmax", add("Mul", scores, np.float32((width // heads) ** -0.5)))
        y = add(
            "Transpose", add("MatMul", shares, by_head(y, f"{attention}.value", [1, 0, 2])), perm=[1, 0, 2]
        )
        y = add.linear(add("Reshape", y, [-1, width]), f"{at}.attention.output.dense")
        x = add("Add", x, add("Mul", y, weights[f"{at}.layer_scale1.lambda1"]))
        y = add.linear(add("Gelu", add.linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")), f"{at}.mlp.fc2")
        x = add("Add", x, add("Mul", y, weights[f"{at}.layer_scale2.lambda1"]))
    return add.save(add("LpNormalization", norm(add("Gather", x, [0]), "layernorm")), target)
