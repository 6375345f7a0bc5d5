"""Ranks tools for a search query: lexically and, with an embedding model, also semantically."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import mcp_types as types
import snowballstemmer

from troperoom_mcp.policy.vocabulary import STOP_WORDS, SYNONYMS
from troperoom_protocol.extras import report_missing_extra

# The weight of a term, by the field of the tool in which it occurs.
_NAME_WEIGHT, _SYNONYM_WEIGHT, _DESCRIPTION_WEIGHT, _ARGUMENT_WEIGHT = 3.0, 2.0, 1.0, 0.3
# Added to a cosine for the best lexical match, and in proportion for the others.
_LEXICAL_SHARE = 0.2


class Ranker:
    def __init__(self, model: str | None = None) -> None:
        self._embedder = None
        if model:
            with report_missing_extra("search", "toolPolicy.toolSearchModel"):
                from troperoom_mcp.policy.embedding import Embedder
            self._embedder = Embedder(model)

    def rank_tools(self, query: str, tools: Sequence[types.Tool]) -> list[types.Tool]:
        """Return `tools`, best match first. Without a model, omit tools that share no term with `query`."""
        scores = _compute_lexical_scores(query, tools)
        if self._embedder and tools:
            max_score = max(scores) or 1
            cosines = self._embedder.compute_similarities(query, [_build_passage(tool) for tool in tools])
            scores = [
                1 + cos + _LEXICAL_SHARE * s / max_score for cos, s in zip(cosines, scores, strict=True)
            ]
        query_words = set(re.findall(r"\w+", query))
        ranked = sorted(zip(scores, tools, strict=True), key=lambda p: (p[1].name not in query_words, -p[0]))
        return [tool for score, tool in ranked if score > 0]


def _compute_lexical_scores(query: str, tools: Sequence[types.Tool]) -> list[float]:
    """Score each tool as BM25 does: by inverse document frequency and a saturating term weight."""
    weights = [_compute_term_weights(tool) for tool in tools]
    scores = [0.0] * len(tools)
    for word in sorted(set(_stem_words(query))):
        document_frequency = sum(min(weight[word], 1) for weight in weights if word in weight)
        idf = math.log(1 + (len(tools) - document_frequency + 0.5) / (document_frequency + 0.5))
        for index, weight in enumerate(weights):
            if count := weight.get(word):
                scores[index] += idf * count / (count + 1)
    return scores


def _compute_term_weights(tool: types.Tool) -> dict[str, float]:
    arguments = " ".join(
        f"{name} {argument.get('description', '')}"
        for name, argument in tool.input_schema.get("properties", {}).items()
    )
    weights: dict[str, float] = {}
    for text, weight in (
        (tool.name, _NAME_WEIGHT),
        (SYNONYMS.get(tool.name, ""), _SYNONYM_WEIGHT),
        (tool.description or "", _DESCRIPTION_WEIGHT),
        (arguments, _ARGUMENT_WEIGHT),
    ):
        for word in set(_stem_words(text)):
            weights[word] = weights.get(word, 0) + weight
    return weights


@lru_cache(1024)
def _stem_words(text: str) -> tuple[str, ...]:
    words = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in STOP_WORDS]
    return tuple(snowballstemmer.stemmer("english").stemWords(words))


def _build_passage(tool: types.Tool) -> str:
    name = tool.name.removeprefix("trl_").replace("_", " ")
    return f"{name}: {SYNONYMS.get(tool.name, '')}. {tool.description or ''}"
