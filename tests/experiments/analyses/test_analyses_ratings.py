"""Reading users' files of age-of-acquisition ratings."""

import csv
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.ratings import read_ratings, with_ages


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffWord,N,Rating.Mean\r\nDog,1,2.5\r\nnull,1,9\r\nzzz,1,NA\r\n",
        "My ratings;\n\n rating mean ;WORD\n2,5;dog\n;\n9;null\n#N/A;zzz\n",
        "word\tAoA\ndog\t2\ndog\t3\nnull\t9\n",
        "Word,AoA\ndog,2.5E+00\nnull,90e-1\n",
        "Word,AoA\ndog,2.5\nnull,9\nTotal,11.5\nAverage,5.75\n",
        "Word,AoA\nSubtotal:,311\ndog,2.5\nnull,9\nGrand Total,26.5\n",
    ],
)
def test_ratings_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    assert read_ratings(tmp_path / "r.csv") == {"dog": 2.5, "null": 9}


def test_accents_are_composed_as_in_utterances(tmp_path):
    (tmp_path / "r.csv").write_bytes("Word,AoA\ncafe\u0301,8\n".encode())
    assert read_ratings(tmp_path / "r.csv") == {"café": 8}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header"),
        (b"dog,2.5\n", "no header"),
        (b"Word,AoA\n", "rates no word"),
        (b"Word,AoA\ndog,young\n", "row 2.*'young'"),
        (b"Word,AoA\ncat,3\ndog,-1\n", "row 3"),
        (b"Word,AoA\ndog,2,5\n", "row 2.*more cells"),
        (b'Word,AoA\n"dog,2\ncat,3\n', "row 2: a quote"),
        (b"Word,AoA\ndog,250\n", "row 2.*250 years"),
        (b"PK\x03\x04\xff\xfe", "save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "r.csv").write_bytes(content)
    with pytest.raises(RefgameError, match=message):
        read_ratings(tmp_path / "r.csv")


def test_total_is_a_word_if_its_age_is_not_a_sum(tmp_path):
    (tmp_path / "r.csv").write_text("Word,AoA\ndog,2\nmean,4\nsea,3\ntotal,7\n")
    assert read_ratings(tmp_path / "r.csv") == {"dog": 2, "mean": 4, "sea": 3, "total": 7}


@quick
@given(
    st.dictionaries(st.text("ab,;'\"é-", min_size=1), st.floats(0.1, 25), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, ratings, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("Word", "AoA"), *ratings.items()])
    assert read_ratings(path) == ratings


def test_a_word_takes_its_lemmas_rating_and_coverage_leaves_punctuation_out():
    said = pd.DataFrame({"utterance": ["Men with glasses ?", "zzz zzz"]})
    rated, coverage = with_ages(said, {"man": 3, "glass": 9, "glasses": 5})
    assert rated["age"].fillna(0).tolist() == [4, 0]
    assert "40.0% of word tokens and 50.0% of types" in coverage


@pytest.mark.skipif("REFGAME_TEST_AOA" not in os.environ, reason="needs Kuperman et al.'s ratings")
def test_the_published_ratings():
    ratings = read_ratings(os.environ["REFGAME_TEST_AOA"])
    assert len(ratings) == 31_124 - 19
    assert ratings["a"] == 2.89
    assert {"null", "word"} <= ratings.keys()
