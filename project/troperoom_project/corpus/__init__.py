"""Loading a corpus from a directory, a `corpus.toml`, a bundle, a tarball or an address."""

from troperoom_project.corpus.loader import find_nearest_corpus, load_corpus, read_corpus
from troperoom_project.corpus.model import Corpus, CorpusError, CorpusFile

__all__ = ["Corpus", "CorpusError", "CorpusFile", "find_nearest_corpus", "load_corpus", "read_corpus"]
