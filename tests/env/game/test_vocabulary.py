"""From text to token ids and back."""

from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_env import Vocabulary
from refgame_env.game.vocabulary import EOS, NO_MENTION, PAD, SOS, SPECIALS, UNK

WORDS = ("the", "dog", "don't", "?", "<", "=", "+", "@", "naïve")
VOCABULARY = Vocabulary(WORDS)
sentences = st.lists(st.sampled_from([*WORDS, "<unk>"]), max_size=8).map(" ".join)
token_lists = st.lists(st.integers(0, len(VOCABULARY) - 1), max_size=12)


@quick
@given(st.lists(sentences, max_size=5))
def test_known_words_survive_the_round_trip(texts):
    assert VOCABULARY.decode(VOCABULARY.encode(texts)) == texts


@quick
@given(st.lists(st.text() | st.sampled_from(SPECIALS)).map(" ".join), st.integers(1, 6))
def test_any_text_becomes_words_and_never_a_control_token(text, width):
    ids = VOCABULARY.encode_one(text)
    assert set(ids) <= set(range(len(VOCABULARY))) - {PAD, SOS, EOS, NO_MENTION}
    assert VOCABULARY.encode([text], width).tolist() == [(ids + [PAD] * width)[:width]]


@quick
@given(token_lists, token_lists)
def test_any_ids_decode_and_nothing_after_the_end_counts(before, after):
    text, _ = VOCABULARY.say([*before, EOS, *after])
    assert text == VOCABULARY.say(before)[0]
    assert set(text.split()) <= {*WORDS, SPECIALS[UNK]}


def test_raw_text_is_split_as_the_corpus_was():
    ids = VOCABULARY.encode_one("Don't  pat\nTHE dog?")
    assert VOCABULARY.say(ids)[0] == "don't <unk> the dog ?"


def test_a_corpus_gives_its_words_commonest_first_and_then_alphabetically():
    assert Vocabulary.from_corpus(["c b <eos>", "c a"]).words == (*SPECIALS, "c", "a", "b")
