import pytest

CAST = "verb Stows(cargo: obj, place: set|null)\nchar ida [+Salty]\nobj crate\nset quay\nchron dawn ~> dusk\n"


def list_options(editor, typed):
    return {
        option["label"]: option
        for option in editor.open_story(CAST + typed).call_method("complete")["options"]
    }


@pytest.mark.parametrize(
    ("typed", "best"),
    [
        ("i‸", "ida"),
        ("ida -- ‸", "ida"),
        ("ida @ ‸", "quay"),
        ("evt e [&Stows(‸", "agent"),
        ("evt e [&Stows(‸, agent=ida)]", "cargo"),
        ("evt e [&Stows(agent=ida,\n  ‸)]", "cargo"),
        ("evt e [&Stows(cargo=‸)]", "crate"),
        ("evt e [&Stows(cargo=crate, site=‸", "quay"),
        ("ida [-‸]", "Salty"),
        ("scene s @@ d‸", "dawn"),
        ("ida dialog(kind=‸", "dialog"),
        ("ida dialog(inject=[speaker=‸", "ida"),
        ("?(...)? as secret\nresolve ‸", "secret"),
        ("rule R {\n when: char $who\n then: $‸\n}", "$who"),
    ],
)
def test_the_first_option_fits_the_context(editor, typed, best):
    assert next(iter(list_options(editor, typed))) == best


@pytest.mark.parametrize(
    "typed", ["// i‸", 'ida dialog(text="i‸")', 'ida dialog(text="i‸', "char i‸", "beat 1‸"]
)
def test_nothing_is_offered_in_prose_or_for_a_new_name(editor, typed):
    assert not list_options(editor, typed)


def test_a_verb_snippet_includes_its_roles(editor):
    offered = list_options(editor, "evt e [&St‸]")
    assert offered["Stows"]["snippet"] == "Stows(agent=${}, cargo=${})"
    assert "Protagonist" not in offered and "St" not in offered
    assert list_options(editor, "evt e [&St‸(cargo=crate)]")["Stows"]["snippet"] is None


def test_a_facet_ranks_its_own_tags_first(editor):
    offered = list_options(editor, "ida [#‸]")
    assert offered["Afraid"]["rank"] > offered["Protagonist"]["rank"]


def test_an_import_path_is_replaced_whole(editor):
    result = editor.open_story('import "trl/co‸"').call_method("complete")
    assert result["column"] == 9
    assert "trl/concepts/index.trl" in [option["label"] for option in result["options"]]


def test_an_empty_story_offers_statements(editor):
    assert "scene" in [
        option["label"] for option in editor.open_story("‸").call_method("complete")["options"]
    ]


def test_a_long_option_list_is_filtered_by_the_typed_word(editor):
    result = editor.open_story("".join(f"char c{n}\n" for n in range(3000)) + "c2999‸").call_method(
        "complete"
    )
    assert result["more"] and [option["label"] for option in result["options"]] == ["c2999"]
