import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_agents.chat.parsing import BadReply, read_choice, read_utterance
from refgame_env import Reply


@pytest.mark.parametrize(
    "text",
    [
        "3",
        " 3.\n",
        "**3**",
        "(3)",
        "Picture 3",
        "Image #3.",
        "3. A dog with 2 balls",
        " 3rd image.",
        "The third one",
        "The first shows a cat.\nAnswer: the third picture.",
        "I choose 3.",
        "I think it's 3.",
        "I would go for 3!",
        "The best match is: **3**",
        "Picture 1 has no dog.\n1\n</think>\n\n3",
        "It is picture 3, with the 2 dogs.",
        "Picture 3 shows it.",
        "3\nPicture 1 is not red.",
        "Picture 1 has no dog, and picture 2 has a cat. Answer: 3",
        "The answer is 1. No, wait. Final answer: **Picture 3**",
        '{"answer": 3}',
        "<think>1 or 2?\n2\n</think>3",
    ],
)
def test_a_choice_is_read_as_people_would(text):
    assert read_choice(Reply(text), 4) == 2


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A dog.",
        "0",
        "5",
        "-1",
        "1.5",
        "12",
        "2 dogs",
        "A table for 2.",
        'Earlier, your partner said "a dog" for 2.',
        "I choose 1, or else 2.",
        "The answer is 2 dogs",
        "The 2nd dog",
        "The first picture shows a cat.",
        "The 1st or 2nd picture",
        "The fifth picture",
        "1 or 2",
        "Answer: 1 or 2",
        "Answer: 1, 2",
        "1, 2",
        "1\n2",
        "Pictures 1 and 2",
        "Picture 1 or picture 3",
        "It isn't picture 1.",
        "Not 1.",
        "I cannot see picture 1.",
        "<think>\n1\n",
        "9" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_a_reply_that_names_no_single_candidate_is_no_choice(text):
    with pytest.raises(BadReply):
        read_choice(Reply(text), 4)


@pytest.mark.parametrize(
    "text", ["<think>Hm.</think>a cow", "Hm.\n</think>\n\na cow", "a <think>Hm.</think>cow"]
)
def test_thoughts_are_not_said(text):
    assert read_utterance(Reply(text)) == "a cow"


def test_a_cut_reply_counts_only_if_it_has_answered():
    assert read_choice(Reply("2\nBecause it shows", finish_reason="length"), 4) == 1
    assert read_choice(Reply("2", finish_reason="length"), 4) == 1
    for text in "Picture 1 shows a cat, while", "Picture 1 shows a cat.\nPicture 2":
        with pytest.raises(BadReply, match="cut at max_tokens"):
            read_choice(Reply(text, finish_reason="length"), 4)


@quick
@given(st.text("0123 .,\npicture\0٣"), st.integers(2, 12))
def test_a_choice_is_a_candidate_whose_number_was_written(text, candidates):
    try:
        choice = read_choice(Reply(text), candidates)
    except BadReply:
        return
    assert 0 <= choice < candidates and str(choice + 1) in text.replace("٣", "3")


@quick
@given(st.text())
def test_an_utterance_keeps_the_words_on_one_line(text):
    said = read_utterance(Reply(f"a {text}"))
    assert len(said.splitlines()) == 1
    assert said.split() == f"a {text}".replace("\0", " ").split()
