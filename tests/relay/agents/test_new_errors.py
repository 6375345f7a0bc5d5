"""`new_errors` while a person types. The host answers with the real engine."""

import asyncio
import random

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from trl_engine import Workspace


@pytest.fixture
def workspace():
    return Workspace()


@pytest.fixture
def agent(live, new_agent, workspace):
    def call_engine(call):
        workspace.set_story("story.trl", live.host.text)
        return workspace.call(call["method"], call["args"])

    agent = new_agent(live)
    live.host.engine = call_engine
    return agent


@pytest.fixture
def edit_during(live, agent):
    """`await edit_during(action, moment, **arguments)` calls `trl_edit`, and awaits `action()` between the
    two engine calls of the check: just before the edit is made, or just after."""

    async def run_edit(action, moment, **arguments):
        call_engine, live.host.engine = live.host.engine, None
        await live.host.request("flush")
        async with agent.open_client() as muse, asyncio.TaskGroup() as tasks:
            answer = tasks.create_task(muse.call_json("trl_edit", **arguments))
            first_call = await wait_until(lambda: live.host.get_last_message("call"))
            result = call_engine(first_call)
            if moment == "before the edit":
                await action()
                await live.host.request("flush")
            await live.host.send_control(type="reply", id=first_call["id"], result=result)
            [second_call] = await wait_until(lambda: live.host.get_messages("call")[1:])
            if moment == "after the edit":
                await action()
            await live.host.send_control(type="reply", id=second_call["id"], result=call_engine(second_call))
        return answer.result()

    return run_edit


def get_lines(answer):
    return [error["line"] for error in answer["new_errors"]]


at_either_moment = pytest.mark.parametrize("moment", ["before the edit", "after the edit"])


@at_either_moment
@pytest.mark.parametrize("anchor", ["char ida", "\n\nscene", "  }\n}"])
async def test_a_typed_error_is_not_reported(live, edit_during, moment, anchor):
    async def type_error():
        await live.host.type_text(" ; ", at=live.host.text.index(anchor))

    answer = await edit_during(type_error, moment, old="Protagonist", new="Mentor")
    assert answer["new_errors"] == []
    assert answer["errors_in_story"] > 0


async def test_an_error_typed_into_the_inserted_text_is_not_reported(live, edit_during):
    async def type_error():
        await live.host.type_text(";", at=live.host.text.index("ull"))

    answer = await edit_during(type_error, "after the edit", edits=[{"text": "char gull\n"}])
    assert (answer["new_errors"], answer["errors_in_story"]) == ([], 1)


@at_either_moment
async def test_the_edits_error_is_reported_at_its_current_line(live, edit_during, moment):
    async def type_errors():
        await live.host.type_text("char a;\nchar b;\n", at=0)
        await live.host.type_text("char d;\n")

    answer = await edit_during(type_errors, moment, edits=[{"text": "char c;\n", "before": "scene"}])
    assert get_lines(answer) == [live.host.text.split("\n").index("char c;") + 1]
    assert answer["errors_in_story"] == 4


@at_either_moment
async def test_a_fix_of_a_similar_error_does_not_hide_the_edits_own(live, edit_during, moment):
    await live.host.type_text("char a;\n")

    async def fix_error():
        await live.host.type_text("", at=live.host.text.index("a;") + 1, delete=1)

    answer = await edit_during(fix_error, moment, edits=[{"text": "char c;\n", "before": "scene"}])
    assert (get_lines(answer), answer["errors_in_story"]) == ([3], 1)


async def test_an_error_caused_by_typing_in_an_import_is_not_reported(live, workspace, edit_during):
    await live.host.type_text('import "cast.trl"\nevt e [&Meets(site=dock)]\n', at=0)
    workspace.set_files({"cast.trl": "set dock\n"})

    async def change_kind():
        workspace.set_files({"cast.trl": "char dock\n"})

    answer = await edit_during(change_kind, "after the edit", old="harbour", new="pier")
    assert (answer["new_errors"], answer["errors_in_story"]) == ([], 1)


async def test_an_error_that_depends_on_a_new_import_is_reported(workspace, edit_during):
    async def load_import():
        workspace.set_files({"cast.trl": "char dock\n"})

    edits = [{"text": 'import "cast.trl"\nevt e [&Meets(site=dock)]\n', "before": "char ida"}]
    assert get_lines(await edit_during(load_import, "after the edit", edits=edits)) == [2]


async def test_text_that_appears_during_the_call_is_edited_unchecked(live, edit_during):
    async def type_match():
        await live.host.type_text("char gull\n")

    answer = await edit_during(type_match, "before the edit", old="gull", new="tern")
    assert live.host.text == STORY + "char tern\n"
    assert answer["new_errors"] is None
    assert "trl_validate" in answer["note"]


@pytest.mark.parametrize(("placement", "expected_line"), [("before", 8), ("after", 9)])
async def test_of_two_identical_errors_the_inserted_one_is_reported(live, agent, placement, expected_line):
    await live.host.type_text("char a; // old\n")
    await live.host.request("flush")
    async with agent.open_client() as muse:
        answer = await muse.call_json("trl_insert", text="char b;\n", **{placement: "char a; // old\n"})
    assert get_lines(answer) == [expected_line]


async def test_an_edit_larger_than_one_engine_call_is_checked(agent):
    incompressible = random.Random(0).randbytes(300_000).hex()
    async with agent.open_client() as muse:
        answer = await muse.call_json("trl_insert", text=f"// {incompressible}\nchar a;\n")
    assert get_lines(answer) == [9]
