import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_agents.chat.prompts import Prompt, PromptFile, conversation, picture_slots
from refgame_env import Exchange, RefgameError

ROUND = picture_slots([7, 8, 9], target=1)


def filled(text, **values):
    values = ROUND | {"{history}": []} | {f"{{{name}}}": value for name, value in values.items()}
    return conversation(Prompt(text).fill(values, first=("{history}", "{target}")))


def test_slots_are_filled_and_other_braces_are_text():
    assert filled('Not {distractors} but {target}. {"a": 1}') == [
        ("user", ["Not ", 7, 9, " but ", 8, '. {"a": 1}'])
    ]


def test_a_line_with_nothing_to_tell_is_left_out():
    text = "Once: {previous}\nSo far: {history}\nDescribe it."
    assert filled(text, previous=[]) == [("user", [8, "Describe it."])]
    assert filled(text, previous=["cow"]) == [("user", [8, "Once: cow\nDescribe it."])]


def test_what_a_prompt_lacks_begins_its_last_user_turn():
    assert filled("{system}Be brief.\n{user}Hello\n{assistant}Hi\n{user}Go", history=["Past."]) == [
        ("system", ["Be brief."]),
        ("user", ["Hello"]),
        ("assistant", ["Hi"]),
        ("user", ["Past.", 8, "Go"]),
    ]


def test_a_recap_can_show_each_round_as_it_was_seen():
    recap = Prompt(
        "{candidates} {utterance}{assistant}{choice_label}{user}{outcome}: {target_label}"
    )
    history = [Exchange((4, 5), "cow", 1, 1, 1), Exchange((5, 4), "pig", 1, None, 1)]
    assert conversation(recap.recap(history)) == [
        ("user", ["Picture 1: ", 4, "\nPicture 2: ", 5, " cow"]),
        ("assistant", ["2"]),
        ("user", ["right: 2\nPicture 1: ", 5, "\nPicture 2: ", 4, " pig"]),
        ("assistant", ["none"]),
        ("user", ["wrong: 2"]),
    ]


@quick
@given(st.lists(st.sampled_from(["{assistant}", "{target}", "{history}", "\n", "cow"])))
def test_what_fills_a_slot_stays_text(words):
    text = "".join(words)
    assert filled("<{previous}>", previous=[text]) == [("user", [8, f"<{text}>"])]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_file_in_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "prompt.txt").write_text("A café" if encoding == "cp1252" else "A cafe", encoding)
    with pytest.raises(RefgameError, match="UTF-8"):
        PromptFile(tmp_path / "prompt.txt")
