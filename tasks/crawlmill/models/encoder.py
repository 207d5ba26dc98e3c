"""BERT sequence classifiers, such as FineWeb-Edu's, in NumPy.

transformers cannot be installed beside tokenizers 1.0. On a CPU the time is in matrix products either way.
"""

import functools
from typing import Any

import msgspec
import numpy as np
import safetensors
from numpy.typing import NDArray
from scipy import special

from crawlmill.assets.pins import Asset
from crawlmill.errors import AssetError, RecipeError
from crawlmill.models.tokenizer import load_tokenizer
from crawlmill.recipe.base import unknown

Matrix = NDArray[np.float32]
CHARACTERS_A_TOKEN = 32  # More than any token has, so that only the start of a long text need be tokenized.


class _Config(msgspec.Struct):
    model_type: str
    num_attention_heads: int = 0
    num_hidden_layers: int = 0
    max_position_embeddings: int = 512
    layer_norm_eps: float = 1e-12
    hidden_act: str = "gelu"
    position_embedding_type: str = "absolute"
    id2label: dict[int, str] = {}


def _as_float32(dtype: str, shape: list[int], data: bytes) -> Matrix:
    if dtype == "BF16":  # NumPy has no such type. It is the upper half of a float32.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.frombuffer(data, {"F32": "<f4", "F16": "<f2", "I64": "<i8"}[dtype]).astype(np.float32).reshape(shape)


class Encoder:
    def __init__(self, model: Asset, config: Asset, tokenizer: Asset, label: str | None) -> None:
        try:
            self._config = shape = msgspec.json.decode(config.path.read_bytes(), type=_Config)
            if (shape.model_type, shape.hidden_act, shape.position_embedding_type) != ("bert", "gelu", "absolute"):
                raise ValueError(f"it is {shape.model_type} with {shape.hidden_act}; only BERT with GELU is read")
            stored = safetensors.deserialize(model.path.read_bytes())
            self._weights = {name.removeprefix("bert."): _as_float32(**tensor) for name, tensor in stored}
            self._tokenizer = load_tokenizer(tokenizer)
            self._edges = [[self._tokenizer.vocabulary.special_ids[name]] for name in ("[CLS]", "[SEP]")]
            outputs = len(self._logits("A trial."))
        except (ValueError, KeyError, TypeError, IndexError, safetensors.SafetensorError) as error:
            raise AssetError(f"{model.location} cannot be used as an encoder classifier: {error!r}.") from None
        labels = {name: number for number, name in shape.id2label.items()}
        if outputs > 1 and label not in labels:
            raise RecipeError(f"The quality classifier has an {unknown('label', label, labels)}")
        self._output = labels[label or ""] if outputs > 1 else None

    def score(self, text: str) -> float:
        """A regression model's one output, or a label's probability."""
        logits = self._logits(text)
        return float(logits[0] if self._output is None else special.softmax(logits)[self._output])

    def _linear(self, name: str, values: Matrix) -> Any:
        return values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalized(self, name: str, values: Matrix) -> Any:
        centred = values - values.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._config.layer_norm_eps)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]

    def _layer(self, name: str, states: Matrix, wanted: Matrix) -> Any:
        """The next states of the `wanted` tokens."""
        heads = self._config.num_attention_heads
        query, key, value = (
            self._linear(f"{name}.attention.self.{part}", rows).reshape(len(rows), heads, -1).swapaxes(0, 1)
            for part, rows in (("query", wanted), ("key", states), ("value", states))
        )
        attention = special.softmax(query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5, axis=-1)
        attended = self._linear(
            f"{name}.attention.output.dense", (attention @ value).swapaxes(0, 1).reshape(wanted.shape)
        )
        states = self._normalized(f"{name}.attention.output", attended + wanted)
        inner = self._linear(f"{name}.intermediate.dense", states)
        return self._normalized(
            f"{name}.output", self._linear(f"{name}.output.dense", inner * special.ndtr(inner)) + states
        )

    def _logits(self, text: str) -> Any:
        room, layers = self._config.max_position_embeddings - 2, self._config.num_hidden_layers
        ids = np.concatenate(
            [self._edges[0], self._tokenizer.encode_one(text[: room * CHARACTERS_A_TOKEN])[:room], self._edges[1]]
        )
        words, places, kinds = (
            self._weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
        )
        states = self._normalized("embeddings", words[ids] + places[: len(ids)] + kinds[0])
        for layer in range(layers):  # Only the first token of the last layer is read.
            states = self._layer(f"encoder.layer.{layer}", states, states[:1] if layer == layers - 1 else states)
        return self._linear("classifier", np.tanh(self._linear("pooler.dense", states[0])))


load_encoder = functools.cache(Encoder)
