"""Sentence embeddings from a model with ONNX weights, on Hugging Face or in a directory."""

import json
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from fastembed.common.types import NumpyArray
from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from troperoom_mcp.settings.schema import SUGGESTED_SEARCH_MODEL
from troperoom_protocol.errors import AppError

# Smallest first.
_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# An HF_HUB_ETAG_TIMEOUT of more than 24 days overflows the selector that httpcore2 connects with.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 60 * 60)


class Embedder:
    def __init__(self, name: str) -> None:
        self._passage_vectors: dict[str, NumpyArray] = {}
        try:
            self._model = _load_model(*_find_model_files(name))
        # The hub, the tokenizer and the runtime have no common exception class.
        except Exception as error:
            raise AppError(
                "bad_search_model",
                f"toolPolicy.toolSearchModel: cannot load {name}: {str(error).strip().splitlines()[0]} "
                f"Choose a model with ONNX weights, such as {SUGGESTED_SEARCH_MODEL}, or unset the key.",
            ) from None

    def compute_similarities(self, query: str, passages: list[str]) -> list[float]:
        """Return the cosine similarity of `query` to each of `passages`."""
        if uncached := [passage for passage in passages if passage not in self._passage_vectors]:
            # With batch_size=1 there is no padding, and a quantised vector is independent of other passages.
            self._passage_vectors.update(
                zip(uncached, self._model.embed(uncached, batch_size=1), strict=True)
            )
        [query_vector] = self._model.embed([query])
        return [float(self._passage_vectors[passage] @ query_vector) for passage in passages]


def _find_model_files(name: str) -> tuple[Path, str]:
    """Return the model's directory and its weights file. Download the model only if it is not cached."""
    local_path = Path(name).expanduser()
    for local_only in (True, False):
        for weights in _WEIGHT_FILES:
            with suppress(*[LocalEntryNotFoundError] if local_only else []):
                files = [weights, f"{weights}_data", "*.json"]
                directory = (
                    local_path
                    if local_path.is_dir()
                    else Path(snapshot_download(name, allow_patterns=files, local_files_only=local_only))
                )
                if (directory / weights).exists() and (directory / "tokenizer.json").exists():
                    return directory, weights
    raise FileNotFoundError(f"it lacks tokenizer.json or all of {', '.join(_WEIGHT_FILES)}.")


def _load_model(directory: Path, weights: str) -> TextEmbedding:
    pooling = directory / "1_Pooling" / "config.json"
    uses_cls_token = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    # fastembed refuses a name that it knows already.
    name = uuid4().hex
    TextEmbedding.add_custom_model(
        name,
        PoolingType.CLS if uses_cls_token else PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=json.loads((directory / "config.json").read_bytes()).get("hidden_size", 0),
        model_file=weights,
    )
    return TextEmbedding(name, cache_dir=str(directory), specific_model_path=str(directory), threads=1)
