"""Speech and text models, as 8-bit CTranslate2 models."""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from ctranslate2.specs.common_spec import EmbeddingsMerge
from tokenizers import BertWordPieceTokenizer, Tokenizer

from enrichd_workers.models.conversion import Card, Checkpoint


def whisper(weights: Checkpoint, target: Path) -> Card:
    config = weights.config
    spec = specs.WhisperSpec(
        *(
            config[f"{side}_{count}"]
            for side in ("encoder", "decoder")
            for count in ("layers", "attention_heads")
        )
    )
    for side, stack in (("model.encoder", spec.encoder), ("model.decoder", spec.decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        _norm(stack.layer_norm, weights, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            at = f"{side}.layers.{number}"
            _whisper_attention(layer.self_attention, weights, f"{at}.self_attn", ["qkv"])
            if stack is spec.decoder:
                _whisper_attention(layer.attention, weights, f"{at}.encoder_attn", ["q", "kv"])
            _linear(layer.ffn.linear_0, weights, f"{at}.fc1")
            _linear(layer.ffn.linear_1, weights, f"{at}.fc2")
            _norm(layer.ffn.layer_norm, weights, f"{at}.final_layer_norm")
    _linear(spec.encoder.conv1, weights, "model.encoder.conv1")
    _linear(spec.encoder.conv2, weights, "model.encoder.conv2")
    spec.decoder.projection.weight = spec.decoder.embeddings.weight = weights[
        "model.decoder.embed_tokens.weight"
    ]

    generation = weights.document("generation_config.json")
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(weights.folder / name, target / name)
    # One token is the empty string. Without it the model is taken for English-only.
    tokens = _tokens(Tokenizer.from_file(str(target / "tokenizer.json")))
    tokens += [f"<|{step * 0.02:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens)
    _save(spec, target)
    return {}


def bert(weights: Checkpoint, target: Path) -> Card:
    config = weights.config
    if "BertForTokenClassification" not in config.get("architectures", []):
        sys.exit("It does not label tokens. Choose a BERT model that was trained to find names.")
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for table, name in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        table.weight = weights[f"bert.embeddings.{name}_embeddings.weight"]
    encoder.position_encodings.encodings = weights["bert.embeddings.position_embeddings.weight"]
    _norm(encoder.layernorm_embedding, weights, "bert.embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"bert.encoder.layer.{number}", layer.self_attention
        _linear(
            attention.linear[0], weights, *(f"{at}.attention.self.{n}" for n in ("query", "key", "value"))
        )
        _linear(attention.linear[1], weights, f"{at}.attention.output.dense")
        _norm(attention.layer_norm, weights, f"{at}.attention.output.LayerNorm")
        _linear(layer.ffn.linear_0, weights, f"{at}.intermediate.dense")
        _linear(layer.ffn.linear_1, weights, f"{at}.output.dense")
        _norm(layer.ffn.layer_norm, weights, f"{at}.output.LayerNorm")

    lowercase = weights.document("tokenizer_config.json").get("do_lower_case", True)
    tokenizer = BertWordPieceTokenizer(str(weights.folder / "vocab.txt"), lowercase=lowercase)
    tokenizer.save(str(target / "tokenizer.json"))
    np.savez(target / "classifier.npz", weight=weights["classifier.weight"], bias=weights["classifier.bias"])
    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary(_tokens(tokenizer))
    spec.config.unk_token = "[UNK]"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    _save(spec, target)
    return {"labels": weights.labels, "positions": config["max_position_embeddings"]}


def _whisper_attention(attention: Any, weights: Checkpoint, at: str, groups: list[str]) -> None:
    for linear, group in zip(attention.linear, [*groups, ["out"]], strict=True):
        _linear(linear, weights, *(f"{at}.{part}_proj" for part in group))
    _norm(attention.layer_norm, weights, f"{at}_layer_norm")


def _linear(spec: Any, weights: Checkpoint, *names: str) -> None:
    """Several names make one wider layer, which is how CTranslate2 holds queries, keys and values."""
    matrices = [weights[f"{name}.weight"] for name in names]
    spec.weight = np.concatenate(matrices)
    spec.bias = np.concatenate(
        [
            weights[f"{name}.bias"] if f"{name}.bias" in weights else np.zeros(len(matrix), np.float32)
            for name, matrix in zip(names, matrices, strict=True)
        ]
    )


def _norm(spec: Any, weights: Checkpoint, name: str) -> None:
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]


def _tokens(tokenizer: Any) -> list[str]:
    vocabulary = tokenizer.get_vocab()
    return sorted(vocabulary, key=vocabulary.get)


def _save(spec: Any, target: Path) -> None:
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
