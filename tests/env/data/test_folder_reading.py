"""Files as people save them give the same dataset, and broken ones say where and why."""

import json
import os
import shutil
import unicodedata

import numpy as np
import pytest
from folders import as_csv, features, make, name, pixels, problems, rows
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import quick

from refgame_env import RefgameError, load_dataset
from refgame_env.data import limits
from refgame_env.data.pictures import read_picture

TEXTS = [
    "NA",
    "007",
    "null",
    'a "big" one; red, too',
    "two\nlines",
    "un café près de la fenêtre",
    "le garçon mange une crème brûlée",
    "un chien à côté du château",
    "une forêt en été",
    "la bête préférée",
]
TABLE = rows(columns=("domain", "split", "distractors"))
for _row, _text in zip(TABLE, TEXTS, strict=False):
    _row["utterance"] = _text
CLEAN = as_csv(TABLE)
HEADER, BODY = CLEAN.split("\n", 1)
LISTED = [row | {"distractors": row["distractors"].split("|")} for row in TABLE]
COCO = {
    "images": [{"id": 900 + p, "file_name": name(p)[4:], "height": 6} for p in range(48)],
    "annotations": [
        {"id": p, "image_id": 900 + p, "caption": row["utterance"]}
        | {key: row[key] for key in ("domain", "split", "distractors")}
        for p, row in enumerate(LISTED)
    ],
}


def changed(column, change):
    return [row | {column: change(row[column])} for row in TABLE]


def spread(row):
    others = {f"Distractor {n}": other for n, other in enumerate(row["distractors"], 1)}
    return {key: value for key, value in row.items() if key != "distractors"} | others


SAVED = {
    "semicolons": as_csv(TABLE, ";"),
    "excel's hint": "sep=;\n" + as_csv(TABLE, ";"),
    "tabs.tsv": as_csv(TABLE, "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac's line endings": CLEAN.replace("\n", "\r"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "unicode text.txt": as_csv(TABLE, "\t").replace("\n", "\r\n").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "header": " Image , UTTERANCE,Domain, Split ,Distractors\n" + BODY,
    "title and blanks": f"My pictures, 2024\n,,,,\n\n{HEADER}\n\n{BODY},,,,\n \n",
    "index column": as_csv([{"": n} | row for n, row in enumerate(TABLE)]),
    "backslashes": CLEAN.replace("img/", ".\\img\\"),
    "bare names in capitals": CLEAN.replace("img/p", "P"),
    "split names": changed("split", {"train": "Training", "val": "dev", "test": " TEST"}.get),
    "spaced list": changed("distractors", lambda cell: cell.replace("|", " ")),
    "comma list": changed("distractors", lambda cell: cell.replace("|", ", ")),
    "python list": LISTED,
    "a column each": list(map(spread, LISTED)),
    "lines.jsonl": "\n\n".join(map(json.dumps, LISTED)),
    "list.json": json.dumps(LISTED),
    "coco.json": json.dumps(COCO),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load_dataset(make(tmp_path_factory.mktemp("clean"), CLEAN))


def test_a_clean_file_is_read_as_written(clean):
    assert clean.utterances.tolist() == [row["utterance"] for row in TABLE]
    shown = [[row["image"], *row["distractors"]] for row in LISTED]
    assert clean.gallery.ids[clean.rounds.images].tolist() == shown
    assert clean.gallery.ids[clean.rounds.target_image].tolist() == [row["image"] for row in TABLE]
    assert [clean.domains[d] for d in clean.rounds.domain] == [row["domain"] for row in TABLE]
    assert clean.round_splits.tolist() == ["train"] * 24 + ["val"] * 12 + ["test_unseen"] * 12
    assert np.array_equal(clean.gallery.features, features(48))


@pytest.mark.parametrize("way", SAVED)
def test_how_a_file_was_saved_changes_nothing(way, clean, tmp_path):
    suffix = way.partition(".")[2] or "csv"
    dataset = load_dataset(make(tmp_path, SAVED[way], f"captions.{suffix}"))
    assert dataset.utterances.tolist() == clean.utterances.tolist()
    assert dataset.fingerprints == clean.fingerprints


@quick
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=60).filter(str.strip),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_caption_is_read_whole(tmp_path_factory, text, delimiter, encoding):
    content = as_csv([*TABLE[:-1], TABLE[-1] | {"utterance": text}], delimiter).encode(encoding)
    dataset = load_dataset(make(tmp_path_factory.mktemp("any"), content))
    assert dataset.utterances[-1] == unicodedata.normalize("NFC", text.strip())


def saved(texts, encoding):
    """Excel's file, in which `texts` are the last captions."""
    table = rows(each=3)
    for row, text in zip(table[-len(texts) :], texts, strict=True):
        row["utterance"] = text
    return as_csv(table).replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        *(([word], "cp1252") for word in ("café", "naïve", "£5", "Straße", "man\u2019s")),
        (TEXTS[5:], "mac-roman"),
        (["żółty pies na trawie", "mężczyzna w kuchni"] * 72, "cp1250"),
        (["жёлтая собака на траве", "две женщины за столом"] * 72, "cp1251"),
        (["芝生の上の黄色い犬", "台所にいる男性"] * 72, "cp932"),
    ],
)
def test_excels_code_pages_are_read(texts, encoding, tmp_path):
    dataset = load_dataset(make(tmp_path, saved(texts, encoding)))
    assert dataset.utterances[-len(texts) :].tolist() == texts


def test_a_named_encoding_is_trusted(tmp_path):
    content = saved(["a café"], "mac-roman")
    for encoding, text in ("mac-roman", "a café"), ("cp1252", "a cafŽ"):
        named = make(tmp_path, content, toml=f"encoding = '{encoding}'")
        assert load_dataset(named).utterances[-1] == text
    assert (
        "can't decode byte 0x8e" in problems(make(tmp_path, content, toml="encoding = 'utf-8'"))[0]
    )
    assert (
        "unknown encoding: excel" in problems(make(tmp_path, content, toml="encoding = 'excel'"))[0]
    )


def test_utf8_is_recognised_by_an_accent_far_into_the_file(tmp_path):
    content = CLEAN.split("\n")[0] + "\n" * 300_000 + BODY
    assert load_dataset(make(tmp_path, content)).utterances[: len(TEXTS)].tolist() == TEXTS


PLAIN = "".join(f"{name(p)},a bird\n" for p in range(1, 24))


@pytest.mark.parametrize("text", ["A dog, brown and wet", '1,000 ants , red, and "small"'])
def test_unquoted_commas_in_a_last_column_belong_to_the_caption(text, tmp_path):
    dataset = load_dataset(make(tmp_path, f"image,caption\n{name(0)},{text}\n{PLAIN}"))
    assert dataset.utterances[0] == text


@pytest.mark.parametrize(
    ("header", "row", "others"),
    [
        ("notes", "A dog, brown", ""),
        ("notes", "A dog,brown", ""),
        ("notes", "A dog, brown", ",fine"),
        ("notes", "A dog,brown,", ","),
        ("chain", "A dog, brown", ""),
        ("domain,notes", "A dog, brown,birds", ",birds"),
        ("rating,notes", "A dog,brown,5", ",5"),
        ("", "A dog,train", ""),
        ("caption_2", "A dog, brown", ",a cat"),
    ],
)
def test_a_comma_never_cuts_a_caption_short(header, row, others, tmp_path):
    body = PLAIN.replace("\n", f"{others}\n")
    [problem] = problems(make(tmp_path, f"image,caption,{header}\n{name(0)},{row}\n{body}"))
    assert "row 2" in problem and "quote any cell" in problem


@pytest.mark.parametrize(
    "write",
    [json.dumps, repr, lambda texts: repr(tuple(texts)), lambda texts: str(np.array(texts))],
)
def test_a_list_in_a_cell_is_several_captions(write, tmp_path):
    texts = ["a dog, it's wet", 'the "big" café']
    dataset = load_dataset(make(tmp_path, [row | {"utterance": write(texts)} for row in rows()]))
    assert dataset.utterances.tolist() == texts * 48
    assert dataset.rounds.target_image.tolist() == np.arange(48).repeat(2).tolist()


@pytest.mark.parametrize(
    "cell", ['c("a", "b")', "{'a', 'b'}", '{"a","b"}', '[{"raw": "a"}, {"raw": "b"}]']
)
def test_other_programs_lists_are_several_captions_too(cell, tmp_path):
    dataset = load_dataset(make(tmp_path, [row | {"utterance": cell} for row in rows()]))
    assert dataset.utterances.tolist() == ["a", "b"] * 48


@pytest.mark.parametrize(
    "cell",
    ["[u'a', u'b']", "[nan, 'a']", "array(['a'], dtype=object)", "[{'raw': 'a'}]", "[“a”, “b”]"],
)
def test_a_list_that_cannot_be_read_is_never_one_utterance(cell, tmp_path):
    [problem] = problems(make(tmp_path, [row | {"utterance": cell} for row in rows()]))
    assert "utterance begins as a list" in problem


def test_a_numbered_column_beside_caption_is_a_caption(tmp_path):
    table = [{"image": name(p), "caption": "a", "caption2": "b"} for p in range(48)]
    assert load_dataset(make(tmp_path, table)).utterances.tolist() == ["a", "b"] * 48


def test_excels_files_may_be_joined(tmp_path):
    part = f"\ufeffimage,caption\n{PLAIN}"
    once = len(load_dataset(make(tmp_path, part)).utterances)
    assert len(load_dataset(make(tmp_path, part * 2)).utterances) == 2 * once


def test_a_guessed_code_page_is_named(tmp_path):
    notes = load_dataset(make(tmp_path, saved(["Straße"], "cp1252"))).notes
    assert any(note.startswith("captions.csv is not UTF-8, and was read as cp") for note in notes)


def test_brackets_alone_make_no_list_and_half_a_list_is_refused(tmp_path):
    table = rows()
    table[0]["utterance"] = "[unclear] a dog [laughs]"
    assert load_dataset(make(tmp_path, table)).utterances[0] == "[unclear] a dog [laughs]"
    table[0]["utterance"] = "['a dog', 'a ca"
    assert "row 2: utterance begins as a list" in problems(make(tmp_path, table))[0]


def test_further_columns_stay_with_their_rounds(tmp_path):
    table = [
        row | {" Light ": f"lamp {n}"} for n, row in enumerate(rows(each=2, columns=["chain"]))
    ]
    dataset = load_dataset(make(tmp_path, table))
    assert dataset.column("Light").tolist() == [f"lamp {int(n) - 1}" for n in dataset.round_names]


def test_a_title_is_reported_as_left_out(tmp_path):
    notes = load_dataset(make(tmp_path, SAVED["title and blanks"])).notes
    assert "Left out, as a title above the header: 1 line, from 'My pictures, 2024'." in notes


def test_every_problem_is_reported_at_once_with_its_row(tmp_path):
    table = rows(columns=("domain", "split", "distractors"))
    table[0]["image"] = "gone.png"
    table[1]["utterance"] = " "
    table[2]["utterance"] = "long " * 300
    table[3]["split"] = "trian"
    table[4]["distractors"] = name(0)
    table[5]["distractors"] = f"{name(3)}|P005.png"
    table[6]["domain"] = ""
    table[7]["domain"] = "COD"
    folder = make(tmp_path, "A title\n" + as_csv(table) + "a,b,c,d,e,f\n", draw=True)
    (folder / name(47)).write_bytes((folder / name(47)).read_bytes()[:80])
    expected = {
        "row 3": "'gone.png' is not in the folder",
        "row 4": "the utterance is empty",
        "row 5": "may take 1024 bytes",
        "row 6": "'trian' is not train, val or test",
        "row 7": "1 distractor, where most have 2",
        "row 8": "'img/p005.png' is a candidate twice",
        "row 9": "the domain is empty",
        "row 10": "'COD' is 'cod' elsewhere",
        "rows 48, 49, 50": "'img/p047.png' cannot be read",
        "row 51": "more cells than the header",
    }
    found = problems(folder)
    for place, cause in expected.items():
        assert any(line.startswith(f"captions.csv, {place}: ") and cause in line for line in found)
    assert {line.split(", ", 1)[1].partition(":")[0] for line in found} == set(expected)


BROKEN = {
    "row 3: a quote is not closed": f'{HEADER}\n{name(0)},a\n{name(1)},"b\n{name(2)},c\n',
    "row 2: a quote opens a cell that swallows": f'{HEADER}\n{name(0)},"a\n{name(1)},5"\n',
    "row 2: a quote opens a cell that": f'utterance,image\n"a,{name(0)}\n5",{name(1)}\n',
    "row 3: the text may go on": f"image,utterance,notes\n{name(0)},a,\n{name(1)},red, big,\n",
    "row 2: a cell is longer than the limit": f"{HEADER}\n{name(0)},{'a' * 200_000}\n",
    "row 1: there is no column utterance": "image,label\na,b\n",
    "row 1: there is more than one column image": f"image,Image,utterance\n{name(0)},a,b\n",
    "it has no captions": HEADER,
    "there is no header": "",
    "save it as CSV in UTF-8": b"PK\3\4" + bytes(range(256)),
    "rows 1, 2: a picture is named above the header": f"{name(0)},a\n{name(1)},b\n{CLEAN}",
    "row 3: a quote opens": f'image,utterance,notes\n{name(0)},a,\n{name(1)},b,"\n{name(2)},c,"\n',
    "row 2: the text may go on": f"image,utterance,chain\n{name(0)},red, big,\n{name(1)},a,\n",
    "is not among the images of features.npz": [{"image": "new.png", "utterance": "a"}],
    "every row's split is val": changed("split", lambda _: "val"),
    "'cow' has no train rows": [r for r in TABLE if (r["domain"], r["split"]) != ("cow", "train")],
    "rows 2, 50: the chain 'x' is in more than one split": [
        row | {"chain": "x"} for row in [*TABLE, TABLE[0] | {"split": "val"}]
    ],
    "line 2: this is not JSON.jsonl": json.dumps(TABLE[0]) + "\n{",
    "line 1: utterance must be a string.jsonl": json.dumps(TABLE[0] | {"utterance": {"en": "a"}}),
    "an object has a key twice).jsonl": '{"image":"a","image":"b","utterance":"c"}',
    "38 more: no image has its image_id.json": json.dumps(COCO | {"images": []}),
    "there is no captions.csv.xlsx": "",
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_is_refused_with_the_cause(case, tmp_path):
    cause, _, suffix = case.rpartition(".")
    if suffix not in ("json", "jsonl", "xlsx"):
        cause, suffix = case, "csv"
    assert cause in "\n".join(problems(make(tmp_path, BROKEN[case], f"captions.{suffix}")))


def test_what_could_be_meant_in_two_ways_is_refused(tmp_path):
    folder = make(tmp_path / "a", CLEAN.replace("img/", ""), draw=True)
    (folder / "old").mkdir()
    shutil.copy(folder / name(0), folder / "old")
    assert "could be 'img/p000.png' or 'old/p000.png'" in problems(folder)[0]

    folder = make(make(tmp_path / "b", CLEAN), json.dumps(COCO), "captions.json")
    assert "could be captions.csv or captions.json" in problems(folder)[0]
    (folder / "refgame.toml").write_text('captions = "captions.json"')
    assert len(load_dataset(folder).rounds) == 48


def test_captions_under_another_name_are_read_once_they_are_named(tmp_path):
    assert "name it in refgame.toml" in problems(make(tmp_path, CLEAN, "labels.txt"))[0]
    (tmp_path / "refgame.toml").write_text('captions = "labels.txt"')
    assert len(load_dataset(tmp_path).rounds) == 48


def test_pictures_may_be_linked_in_but_not_named_outside(tmp_path):
    elsewhere = make(tmp_path / "elsewhere", CLEAN, draw=True)
    folder = make(tmp_path / "folder", CLEAN)
    (folder / "img").symlink_to(elsewhere / "img")
    (folder / "loop").symlink_to(folder)
    assert np.array_equal(load_dataset(folder).gallery.picture(7), pixels(7))
    make(folder, CLEAN.replace(name(0), f"../elsewhere/{name(0)}"))
    assert "copy or link it there" in problems(folder)[0]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": [name(0)]}, "save it by np.savez"),
        ({"images": np.array([name(0)], object), "features": features(1)}, "allow_pickle"),
        ({"images": [name(0)], "features": features(2)}, "N names"),
        ({"images": [name(0)] * 2, "features": features(2)}, "is there 2 times"),
        ({"images": [name(0)], "features": features(1) * np.nan}, "not all finite"),
    ],
)
def test_bad_features_are_refused(arrays, cause, tmp_path):
    np.savez(make(tmp_path, rows(1)) / "features.npz", **arrays)
    assert cause in problems(tmp_path)[0]


@pytest.mark.parametrize("limit", [name for name in vars(limits) if name.isupper()])
def test_each_limit_is_enforced(limit, tmp_path, monkeypatch):
    folder = make(tmp_path, CLEAN, draw=True)
    monkeypatch.setattr(limits, limit, 1 if limit == "PICTURE_ASPECT" else 2)
    assert all("limit" in line for line in problems(folder))


def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path):
    def reread(picture, suffix="png", **options):
        picture.save(tmp_path / f"saved.{suffix}", **options)
        return read_picture(tmp_path / f"saved.{suffix}")

    colour, grey = pixels(0), pixels(0)[..., :1].repeat(3, axis=2)
    assert np.array_equal(reread(Image.fromarray(grey[..., 0])), grey)
    assert np.array_equal(reread(Image.fromarray(grey[..., 0].astype(np.uint16) * 257)), grey)
    assert np.array_equal(reread(Image.fromarray(colour).convert("RGBA")), colour)
    assert np.array_equal(reread(Image.fromarray(colour).convert("CMYK"), "tiff"), colour)
    assert (reread(Image.new("RGBA", (4, 4), (9, 9, 9, 0))) == 255).all()
    red = reread(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "jpg")
    assert np.abs(red - np.array([255, 0, 0])).max() < 4
    exif = Image.Exif()
    exif[0x0112] = 6  # turn it clockwise to view it
    assert np.array_equal(reread(Image.fromarray(np.rot90(colour)), exif=exif), colour)


def test_fingerprints_follow_the_content_and_not_the_place(tmp_path, capsys):
    folder = make(tmp_path / "here", CLEAN, draw=True)
    seen = [load_dataset(folder).fingerprints]
    assert load_dataset(shutil.copytree(folder, tmp_path / "there")).fingerprints == seen[0]
    capsys.readouterr()
    loaded = load_dataset(folder)
    assert "checking pictures" not in capsys.readouterr().err

    before = (folder / name(3)).stat()
    Image.fromarray(pixels(99)).save(folder / name(3))
    os.utime(folder / name(3), ns=(before.st_atime_ns, before.st_mtime_ns))
    seen.append(load_dataset(folder).fingerprints)
    with pytest.raises(RefgameError, match="has changed"):
        loaded.gallery.picture(3)
    (folder / "captions.csv").write_text(CLEAN.replace("null", "Null"), encoding="utf-8")
    seen.append(load_dataset(folder).fingerprints)
    np.savez(folder / "features.npz", images=loaded.gallery.ids.tolist(), features=-features(48))
    seen.append(load_dataset(folder).fingerprints)
    assert len({tuple(prints.values()) for prints in seen}) == 4
