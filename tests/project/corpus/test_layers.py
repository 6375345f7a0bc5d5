import pytest

from tests.project.corpus.samples import PLAIN_FILES, SOURCES, build_tarball, get_sources, write_files
from troperoom_project.corpus import CorpusError, load_corpus
from troperoom_project.corpus.index import find_imports, render_index


def write_layer(tmp_path, settings, tropes="house/tropes", files=None):
    own = {f"{tropes}/{path}": text for path, text in (files or {"feud.trl": "// @trope Feud\n"}).items()}
    write_files(tmp_path, {**PLAIN_FILES, **own, f"{tropes}/corpus.toml": f'tropes = "{tropes}"\n{settings}'})
    return load_corpus(str(tmp_path / tropes / "corpus.toml"))


@pytest.mark.parametrize("tropes", ["house/tropes", "trl/house", "house"])
@pytest.mark.parametrize("struck", ["duel", "duel.trl", "trl/tropes/death/duel.trl"])
def test_a_layer_adds_tropes_and_strikes_inherited_ones(tmp_path, tropes, struck):
    files = get_sources(
        write_layer(tmp_path, f'base = "trl/tropes/corpus.toml"\nstrike = ["{struck}"]', tropes)
    )
    expected = ["trl/concepts/index.trl", "trl/tropes/arc/quest.trl", "trl/tropes/feud.trl"]
    assert find_imports(files["trl/tropes/index.trl"]) == expected
    assert set(files) == {*expected, "trl/prelude.trl", "trl/tropes/index.trl"}


def test_the_upper_layer_overrides_by_stem_in_any_bucket(tmp_path):
    files = get_sources(write_layer(tmp_path, 'base = "trl"', files={"combat/duel.trl": "// ours\n"}))
    assert [text for path, text in files.items() if path.endswith("/duel.trl")] == ["// ours\n"]


@pytest.mark.parametrize(("own", "needed"), [("0.4.1", "0.8.1"), ("0.12.0", "0.12.0")])
def test_the_highest_engine_min_counts(tmp_path, own, needed):
    assert write_layer(tmp_path, f'base = "trl"\nengine_min = "{own}"').manifest["engine_min"] == needed


def test_a_layer_may_only_strike_from_a_tarball(tmp_path):
    write_files(
        tmp_path,
        {"base.tgz": build_tarball(PLAIN_FILES), "corpus.toml": 'base = "base.tgz"\nstrike = ["duel"]'},
    )
    assert set(get_sources(load_corpus(str(tmp_path)))) == set(SOURCES) - {"trl/tropes/death/duel.trl"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('base = "house/tropes/corpus.toml"', "its own base"),
        ('base = "gone/corpus.toml"', "base of .* is missing"),
        ('base = "trl"\nstrike = ["dual"]', "Did you mean 'duel'"),
        ('base = "trl"\nstrike = "duel"', "must be a list"),
        ('strike = ["duel"]', "no base"),
        ('base = "trl"\nstrikes = ["duel"]', "Did you mean 'strike'"),
    ],
)
def test_a_bad_layer_is_refused_with_its_cause(tmp_path, settings, cause):
    with pytest.raises(CorpusError, match=cause):
        write_layer(tmp_path, settings)


def test_the_index_names_each_title_once():
    index = render_index(
        {
            "trl/concepts/index.trl": "concept revenge\n",
            "trl/tropes/feud.trl": '// @category "Old" Wars\n// @source https://x.test\n// @domain Social\n',
            "trl/tropes/grief.trl": "// @registry reuse\n",
            "trl/tropes/revenge.trl": "// @domain Social\n",
        }
    )
    assert [line for line in index.splitlines() if line.startswith("concept")] == [
        """concept feud [+Trope(category="'Old' Wars", source="https://x.test")] [%Social]"""
    ]
