"""Caption sets load as they are published, with their official splits."""

import json

import pytest
from folders import as_csv, features, pixels, problems
from PIL import Image

from refgame_env import load_dataset
from refgame_env.data import encoders
from refgame_env.support import hub

SPLITS = {"train": range(16), "val": range(16, 24), "test": range(24, 32)}
SPLIT_OF = {p: split for split, pictures in SPLITS.items() for p in pictures}


@pytest.fixture(autouse=True)
def _no_real_encoder(monkeypatch, empty_home):
    monkeypatch.setattr(encoders, "encode_gallery", lambda gallery, *_: features(len(gallery)))
    monkeypatch.setattr(hub, "revision", lambda _: None)


def said(p):
    return [f'" A bird , number {p} "', f"it's small, this {p}"]


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def each(pictures, line):
    return lines(line.format(p=p, n=n, text=t) for p in pictures for n, t in enumerate(said(p)))


def table(pictures, name="{p}.png", columns=("file_name", "text")):
    cells = ((name.format(p=p, split=SPLIT_OF[p]), text) for p in pictures for text in said(p))
    return as_csv([dict(zip(columns, row, strict=True)) for row in cells])


def coco(pictures):
    images = [{"id": p, "file_name": f"{p}.png", "license": 1, "width": 8} for p in pictures]
    annotations = [{"id": 0, "image_id": p, "caption": t} for p in pictures for t in said(p)]
    return json.dumps({"info": {}, "images": images, "annotations": annotations})


def karpathy(p):
    sentences = [{"tokens": text.split(), "raw": text, "sentid": 0} for text in said(p)]
    split = "restval" if p < 4 else SPLIT_OF[p]
    return {"filepath": "val2014", "filename": f"{p}.png", "split": split, "sentences": sentences}


def lists(file, line):
    names = {"train": "train", "val": "dev", "test": "test"}
    return {
        file.format(split=s, flickr=names[s]): lines(map(line.format, pictures))
        for s, pictures in SPLITS.items()
    }


# Where each picture lies, and the other files.
LAYOUTS = {
    "split folders": ("{split}/{p}.png", {"captions.csv": table(SPLIT_OF, "{split}/{p}.png")}),
    "split folders, bare names": ("pics/birds_{split}/{p}.png", {"data.csv": table(SPLIT_OF)}),
    "imagefolder": (
        "data/{split}/{p}.png",
        {f"data/{s}/metadata.csv": table(pictures) for s, pictures in SPLITS.items()},
    ),
    "imagefolder, jsonl": (
        "{split}/{p}.png",
        {
            f"{s}/metadata.jsonl": lines(
                json.dumps({"file_name": f"{p}.png", "caption": said(p)}) for p in pictures
            )
            for s, pictures in SPLITS.items()
        },
    ),
    "a table for each split": (
        "images/{p}.png",
        {f"{s}.csv": table(pictures, columns=("img", "caption")) for s, pictures in SPLITS.items()},
    ),
    "flickr8k": (
        "Flicker8k_Dataset/{p}.png",
        {
            "text/Flickr8k.token.txt": each([*SPLIT_OF, 99], "{p}.png#{n}\t{text}")
            + "7.jpg.1#0\tno such photo\n",
            "text/Flickr8k.lemma.token.txt": each(SPLIT_OF, "{p}.png#{n}\tbird"),
            "text/readme.txt": "1.png",
            **lists("text/Flickr_8k.{flickr}Images.txt", "{}.png"),
        },
    ),
    "flickr30k": (
        "flickr30k-images/{p}.png",
        {"results_20130124.token": each(SPLIT_OF, "{p}.png#{n}\t{text}")}
        | lists("{split}.txt", "{}"),
    ),
    "flickr30k, through a spreadsheet": (
        "{split}/{p}.png",
        {
            "captions.tsv": as_csv(
                [{0: f"{p}.png#0", 1: t} for p in SPLIT_OF for t in said(p)], "\t"
            )[4:]
        },
    ),
    "flickr30k, with bars": (
        "flickr30k_images/{p}.png",
        {
            "results.csv": "image_name| comment_number| comment\n"
            + each(SPLIT_OF, "{p}.png| {n}| {text}").replace("\n5.png| 1|", "\n5.png| 1  ")
        }
        | lists("{split}.txt", "{}"),
    ),
    "karpathy": (
        "val2014/{p}.png",
        {"dataset_coco.json": json.dumps({"images": list(map(karpathy, SPLIT_OF))})},
    ),
    "coco": (
        "{split}2017/{p}.png",
        {f"annotations/captions_{s}2017.json": coco(pictures) for s, pictures in SPLITS.items()}
        | {"annotations/instances_val2017.json": "{}"},
    ),
    "a column for each caption": (
        "{split}/{p}.png",
        {
            "captions.csv": as_csv(
                [
                    {"image": f"{p}.png", "caption_0": said(p)[0], "caption_1": said(p)[1]}
                    for p in SPLIT_OF
                ]
            )
        },
    ),
    "captions by name": (
        "{split}/{p}.png",
        {"captions.json": json.dumps({f"{p}.png": said(p) for p in SPLIT_OF})},
    ),
    "a record for each name": (
        "{split}/{p}.png",
        {"captions.json": json.dumps({f"{p}.png": {"caption": said(p)} for p in SPLIT_OF})},
    ),
    "textcaps": (
        "images/{p}.png",
        {
            f"TextCaps_0.1_{s}.json": json.dumps(
                {"data": [{"image_path": f"{p}.png", "caption_str": said(p)} for p in pictures]}
            )
            for s, pictures in SPLITS.items()
        },
    ),
    "records under each split": (
        "{p}.png",
        {
            "captions.json": json.dumps(
                {s: [{"img": f"{p}.png", "text": said(p)} for p in ps] for s, ps in SPLITS.items()}
            )
        },
    ),
    "annotations alone": (
        "{split}set/{p}.png",
        {
            "captions.json": json.dumps(
                {"annotations": [{"image": f"{p}.png", "caption": said(p)} for p in SPLIT_OF]}
            )
        },
    ),
    "split folders, and a list for val": (
        "{split}/{p}.png",
        {"captions.csv": table(SPLIT_OF), "val.txt": lines(SPLITS["val"])},
    ),
    "two tables, and a list for val": (
        "{p}.png",
        {
            "train.csv": table(range(24)),
            "holdout.csv": table(SPLITS["test"]),
            "vallist.txt": lines(SPLITS["val"]),
        },
    ),
    "tables that are named unalike": (
        "{p}.png",
        {
            "train_captions.csv": table(SPLITS["train"]),
            "val.csv": table(SPLITS["val"]),
            "test_data.csv": table(SPLITS["test"]),
        },
    ),
    **{
        f"lists: {kind}": ("images/{p}.png", {"captions.csv": table(SPLIT_OF)} | files)
        for kind, files in {
            "with labels": lists("{split}.txt", "{}.png 3"),
            "of ids, with labels": lists("{split}.txt", "{} 3"),
            "of ids, from pandas": {
                f"{s}.csv": ",id\n" + lines(f"{n},{p}" for n, p in enumerate(ps))
                for s, ps in SPLITS.items()
            },
            "from another machine": lists("{split}_list.txt", '"C:\\pics\\{}.png"'),
            "as tables": lists("splits/{split}.csv", "0,images/{}.png,bird"),
            "as arrays": {f"{s}.json": json.dumps(list(p)) for s, p in SPLITS.items()},
            "in one table": {"splits.csv": lines(f"{p}.png,{s}" for p, s in SPLIT_OF.items())},
            "in one object": {
                "split.json": json.dumps({s: [f"{p}.png" for p in ps] for s, ps in SPLITS.items()})
            },
        }.items()
    },
    "a text file each": (
        "{split}/{p}.png",
        {f"{SPLIT_OF[p]}/{p}.txt": lines(said(p)) for p in SPLIT_OF},
    ),
}


def write(folder, place, files):
    for p, split in SPLIT_OF.items():
        path = folder / place.format(p=p, split=split)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(p)).save(path)
    for name, text in {"refgame.toml": "domains = 1", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def captions(dataset, split):
    rounds = dataset.split(split)
    return sorted(
        zip(dataset.gallery.ids[rounds.target_image], dataset.utterances[rounds.ids], strict=True)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_published_layout_gives_every_caption_its_picture_and_split(layout, tmp_path):
    place, files = LAYOUTS[layout]
    dataset = load_dataset(write(tmp_path, place, files))
    for split, pictures in SPLITS.items():
        expected = [(place.format(p=p, split=split), text) for p in pictures for text in said(p)]
        assert captions(dataset, split) == sorted(expected)
    assert not dataset.columns


def test_cocos_two_files_keep_val_and_take_the_test_from_train(tmp_path):
    place, files = LAYOUTS["coco"]
    two = {name: text for name, text in files.items() if "test" not in name}
    dataset = load_dataset(write(tmp_path, place, two))
    assert {name[:4] for name, _ in captions(dataset, "val")} == {"val2"}
    assert {name[:5] for name, _ in captions(dataset, "test")} == {"train"}


@pytest.mark.parametrize("file", ["{}/metadata.csv", "{}.csv"])
def test_each_split_may_use_the_same_file_names(file, tmp_path):
    write(tmp_path, "{split}/{p}.png", {file.format(s): table(range(8)) for s in ("train", "test")})
    for p in range(8):
        (tmp_path / f"test/{p + 24}.png").rename(tmp_path / f"test/{p}.png")
    assert {name[:5] for name, _ in captions(load_dataset(tmp_path), "test")} == {"test/"}


@pytest.mark.parametrize(
    "folders", [("val2017",) * 3, ("train", "bus", "car"), ("train", "test_tubes", "cups")]
)
def test_a_folder_that_only_sounds_like_a_split_is_not_one(folders, tmp_path):
    write(tmp_path, "{split}_/{p}.png", {"captions.csv": table(range(8, 32))})
    for split, folder in zip(SPLITS, folders, strict=True):
        for picture in (tmp_path / f"{split}_").iterdir():
            (tmp_path / folder).mkdir(exist_ok=True)
            picture.rename(tmp_path / folder / picture.name)
    assert "To make val and test" in " ".join(load_dataset(tmp_path).notes)


def test_a_split_column_wins_over_folders(tmp_path):
    rows = [{"image": f"{p}.png", "caption": "a", "split": SPLIT_OF[31 - p]} for p in SPLIT_OF]
    dataset = load_dataset(write(tmp_path, "{split}/{p}.png", {"captions.csv": as_csv(rows)}))
    assert {name[:6] for name, _ in captions(dataset, "test")} == {"train/"}


def test_a_column_of_splits_may_have_any_name(tmp_path):
    rows = [
        {"image": f"{p}.png", "caption": "a", "kind": ("train", "bus")[p % 2], "Subset": split}
        for p, split in SPLIT_OF.items()
    ]
    dataset = load_dataset(write(tmp_path, "{p}.png", {"captions.csv": as_csv(rows)}))
    assert captions(dataset, "test") == [(f"{p}.png", "a") for p in SPLITS["test"]]
    twice = as_csv([row | {"fold": SPLIT_OF[31 - p]} for p, row in enumerate(rows)])
    [problem] = problems(write(tmp_path, "{p}.png", {"captions.csv": twice}))
    assert problem == "the splits could be 'Subset' or 'fold'; name one column split"


def test_a_list_tells_pictures_of_one_name_apart_by_their_folders(tmp_path):
    write(tmp_path, "{split}_/{p}.png", {"test.txt": lines(f"b/{p}" for p in range(8))})
    (tmp_path / "train_").rename(tmp_path / "a")
    (tmp_path / "test_").rename(tmp_path / "b")
    for p in range(8):
        (tmp_path / f"b/{p + 24}.png").rename(tmp_path / f"b/{p}.png")
    both = table(range(16), "a/{p}.png") + table(range(8), "b/{p}.png")
    (tmp_path / "captions.csv").write_text(both)
    assert {name[:2] for name, _ in captions(load_dataset(tmp_path), "test")} == {"b/"}
    (tmp_path / "test.txt").write_text("3.png")
    assert problems(tmp_path) == ["test.txt: '3.png' could be 'a/3' or 'b/3'; write its path"]


@pytest.mark.parametrize("file", ["{}/metadata.csv", "{}.csv"])
def test_a_missing_picture_is_not_taken_from_another_splits_folder(file, tmp_path):
    files = {file.format("train"): table(range(16)), file.format("test"): table([24, 25, 3])}
    [problem] = problems(write(tmp_path, "{split}/{p}.png", files))
    assert problem.endswith("rows 6, 7: the picture 'test/3.png' is not in the folder")


def test_files_may_be_named_for_both_test_splits(tmp_path):
    parts = {"train": range(24), "test_seen": range(8), "test_unseen": range(24, 32)}
    files = {f"{split}.csv": table(pictures) for split, pictures in parts.items()}
    dataset = load_dataset(write(tmp_path, "{p}.png", files))
    assert [len(dataset.split(split)) for split in ("test_seen", "test_unseen")] == [16, 16]


def test_a_challenges_test_file_without_captions_is_left_out(tmp_path):
    files = {f"annotations/{s}.json": coco(SPLITS[s]) for s in ("train", "val")}
    files["annotations/test.json"] = json.dumps({"images": [{"id": 24, "file_name": "24.png"}]})
    dataset = load_dataset(write(tmp_path, "{p}.png", files))
    assert len(dataset.split("val")) == 16
    assert "Left out, as it has no captions: annotations/test.json." in dataset.notes


def test_a_misspelt_split_is_refused_in_a_list_and_in_a_column_of_any_name(tmp_path):
    splits = SPLIT_OF | {25: "tset"}
    listed = "image,split\n" + lines(f"{p}.png,{split}" for p, split in splits.items())
    files = {"captions.csv": table(SPLIT_OF), "splits.csv": listed}
    assert problems(write(tmp_path / "a", "{p}.png", files)) == [
        "splits.csv, line 27: the split is not train, val or test"
    ]
    rows = [{"image": f"{p}.png", "caption": "a", "set": split} for p, split in splits.items()]
    assert problems(write(tmp_path / "b", "{p}.png", {"captions.csv": as_csv(rows)})) == [
        "captions.csv, row 27: the split 'tset' is not train, val or test"
    ]


def test_a_list_that_gives_no_split_is_named(tmp_path):
    files = {"captions.csv": table(range(24)), "test_captions.csv": table(SPLITS["test"])}
    notes = load_dataset(write(tmp_path, "{p}.png", files)).notes
    assert "Not used, as no captioned picture gets a split there: test_captions.csv." in notes


def test_a_spreadsheets_quotes_are_taken_off_flickrs_spaced_captions(tmp_path):
    text = "image_name| comment_number| comment\n"
    text += lines(f'{p}.png| 0|" a ""big"" dog"' for p in SPLIT_OF)
    dataset = load_dataset(write(tmp_path, "{p}.png", {"results.csv": text}))
    assert set(dataset.utterances) == {'a "big" dog'}


def test_problems_name_their_own_file(tmp_path):
    place, files = LAYOUTS["flickr30k"]
    [problem] = problems(write(tmp_path / "a", place, files | {"val.txt": "3\n"}))
    assert problem == "val.txt: '3' is listed for train too"
    place, files = LAYOUTS["imagefolder"]
    [problem] = problems(
        write(tmp_path / "b", place, files | {"data/val/metadata.csv": "image,text\n16.png,"})
    )
    assert problem == "data/val/metadata.csv, row 2: the utterance is empty"
