import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import entries, quick, some_rounds, tiny_zoo

from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_agents.pretrained.prompt import Prompt
from refgame_agents.pretrained.vision_language import VisionLanguageModel
from refgame_agents.speakers.vlm import as_utterance
from refgame_env import RefgameError, SpeakerView, Utterances
from refgame_experiments.pairing import check_pairing
from refgame_experiments.runs.match import play_match

WORDS = ["Cow.", "Pig,", "Hen!", "Goat", "Cod", "Eel", "farm", "sea", "say", "tell"]
TEMPLATE = (
    "{% for part in messages[0]['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>' }} {% endfor %}"
)


def save_model(folder, architecture="llava", seed=0):
    """A real model with random weights, which needs no download."""
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    ids = {word: index for index, word in enumerate(["<pad>", "<eos>", "<unk>", "<image>", *WORDS])}
    words = Tokenizer(models.WordLevel(ids, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words,
        **{f"{name}_token": f"<{name}>" for name in ("pad", "eos", "unk")},
        extra_special_tokens={"image_token": "<image>"},
    )
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    size |= {"num_attention_heads": 2, "initializer_range": 0.3}
    text = size | {"vocab_size": len(ids), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    vision = size | {"image_size": 32, "patch_size": 16}
    if architecture == "llava":
        config = hf.LlavaConfig(text_config=text, vision_config=vision, image_token_index=3)
        pictures = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        processor = hf.LlavaProcessor(pictures, tokenizer, 16, chat_template=TEMPLATE)
    else:  # a captioner with no chat template
        config = hf.BlipConfig(text_config=text | {"sep_token_id": 1}, vision_config=vision)
        processor = hf.BlipProcessor(hf.BlipImageProcessor(size=32), tokenizer)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("vlm"))


@pytest.fixture(scope="module")
def tiny():
    return tiny_zoo(precision="float64")


@pytest.fixture
def view(tiny):
    return SpeakerView(tiny.dataset.gallery, some_rounds(tiny, 8))


@pytest.fixture
def vlm(tiny, folder, empty_home):
    return lambda audience=None, **options: tiny.speaker(
        "vlm", audience, **{"model": folder, "max_tokens": 4} | options
    )


@pytest.fixture
def asked(monkeypatch):
    """The texts of each message that reaches the model."""
    messages, generate = [], VisionLanguageModel.generate

    def spy(model, message, *rest):
        messages.append([part for part in message if isinstance(part, str)])
        return generate(model, message, *rest)

    monkeypatch.setattr(VisionLanguageModel, "generate", spy)
    return messages


def failing(monkeypatch, shades):
    """Make the model fail on the pictures of these shades of grey."""
    generate = VisionLanguageModel.generate

    def flaky(model, message, *rest):
        if message[0].getpixel((0, 0))[0] in shades:
            raise torch.OutOfMemoryError("no room\nand advice")
        return generate(model, message, *rest)

    monkeypatch.setattr(VisionLanguageModel, "generate", flaky)


def test_neither_the_batch_nor_torchs_generator_matters(vlm, view, monkeypatch, tmp_path):
    state, whole = torch.get_rng_state(), vlm().speak(view)
    assert len(set(whole)) > 4 and torch.equal(state, torch.get_rng_state())
    assert {word for text in whole for word in text.split()} <= {*WORDS}
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "another"))
    speaker = vlm()
    assert [speaker.speak(view[row])[0] for row in reversed(range(8))] == whole[::-1]
    drafts = speaker.drafts(view, 3)
    assert [texts[0] for texts in drafts] == whole != [texts[1] for texts in drafts]


def test_a_generation_is_served_again_only_for_the_same_content(vlm, view, asked, empty_home):
    said = vlm().speak(view[:3])
    assert vlm("sea").speak(view)[:3] == said
    assert len(asked) == len(entries(empty_home, "generation")) == 8
    for change in {"prompt": "say"}, {"temperature": 2}, {"top_p": 0.5}, {"max_tokens": 2}:
        asked.clear()
        vlm(**change).speak(view[:2])
        assert len(asked) == 2
    asked.clear()
    vlm(top_p=0).drafts(view[[0, 0, 1, 2, 3]], 2)
    assert len(asked) == len(set(view.rounds.target_image[:4]))


def test_a_model_saved_over_another_is_not_mistaken_for_it(vlm, view, tmp_path):
    before = vlm(model=save_model(tmp_path / "model")).speak(view)
    assert vlm(model=save_model(tmp_path / "model", seed=1)).speak(view) != before


def test_a_picture_is_encoded_once_for_all_its_rounds_and_drafts(vlm, view, monkeypatch):
    from transformers import CLIPVisionModel

    seen, forward = [], CLIPVisionModel.forward

    def spy(tower, pixels, **options):
        seen.append(len(pixels))
        return forward(tower, pixels, **options)

    vlm(prompt="{distractors}").speak(view[0])
    monkeypatch.setattr(CLIPVisionModel, "forward", spy)
    vlm().drafts(view, 3)
    assert seen == [1] * len(set(view.rounds.target_image)) and len(seen) < len(view)


def test_a_model_without_a_chat_template_speaks(vlm, view, tmp_path):
    said = vlm(model=save_model(tmp_path / "blip", "blip"), prompt="say say say").drafts(view, 2)
    assert len({text for texts in said for text in texts}) > 4


def test_slots_are_filled_and_what_fills_them_stays_text(vlm, view):
    view.rounds.previous[:2] = "", "{audience} <image> cow"
    prompt = Prompt('Not {distractors} but {target}.\nOnce: {previous}\nTell {audience} {"a": 1}')
    for row, mention in enumerate(["", "Once: {audience} <image> cow\n"]):
        target = view.rounds.target_image[row]
        others = [image for image in view.images[row] if image != target]
        expected = ["Not ", *others, " but ", target, f'.\n{mention}Tell sea {{"a": 1}}']
        assert prompt.fill(view, row, "sea") == expected
    speaker = vlm(prompt="say {previous} {distractors}")
    assert any(speaker.drafts(view[1], 4)[0])


def test_it_consults_its_audience_only_if_the_prompt_names_it(vlm, view, asked):
    plain, told = vlm("sea"), vlm("sea", prompt="tell {audience}")
    plain.speak(view[:2])
    told.speak(view[:2])
    assert asked[-1] == ["tell sea"]


@pytest.mark.parametrize("form", ["{}", "rerank[drafts=2,source={}]"])
def test_a_match_follows_an_edited_prompt_file(tiny, folder, view, asked, tmp_path, form):
    name = form.format(f"vlm[model='{folder}',prompt_file='{tmp_path}/p.txt',max_tokens=3]")
    for text in "say", "tell":
        (tmp_path / "p.txt").write_bytes(f"\ufeff{text}\r\n".encode())
        speaker = load(Speaker, name)
        (tmp_path / "p.txt").write_text("edited during the run")
        asked.clear()
        play_match(tiny, speaker, load(Listener, "domain"), view.rounds)
        assert asked == [[text]] * len(view)


def test_a_crash_is_no_result_and_a_rerun_resumes(tiny, folder, vlm, view, asked, monkeypatch):
    def match():
        speaker = load(Speaker, "vlm", model=folder, max_tokens=4)
        return play_match(tiny, speaker, load(Listener, "blind"), view.rounds)

    with monkeypatch.context() as patch:
        failing(patch, {30 * view.rounds.target_image.max()})
        with pytest.raises(RefgameError, match="OutOfMemoryError: no room; finished replies"):
            match()
    assert 0 < len(asked) < len(view)
    match()
    assert len(asked) == len(view)


def test_it_stops_if_it_never_says_anything(vlm, view, monkeypatch):
    monkeypatch.setattr(VisionLanguageModel, "generate", lambda *_: [" \n"])
    assert vlm().speak(view[0]) == [""]
    with pytest.raises(RefgameError, match="answer was empty"):
        vlm().speak(view)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("vlm[prompt='For {listener}']", "unknown slot '{listener}'"),
        ("vlm[prompt=' ']", "some text"),
        ("vlm[prompt_file=FOLDER/none.txt]", "No such file"),
        ("vlm[prompt_file=FOLDER/model.safetensors]", "UTF-8"),
        ("vlm[prompt=say,prompt_file=FOLDER/config.json]", "not both"),
        ("vlm[prompt='For {audience}']", "a listener that has a domain"),
        ("vlm[model=FOLDER/..]", "cannot load"),
        ("vlm[temperature=0]", "temperature cannot be 0"),
        ("rerank[source=vlm[prompt='{x}']]", "unknown slot"),
    ],
)
def test_bad_options_get_one_line(tiny, folder, name, complaint):
    with pytest.raises(RefgameError, match=complaint):
        tiny.speaker(name.replace("FOLDER", str(folder)))


@pytest.mark.parametrize("form", ["{}", "rerank[source={}]"])
@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("vlm[prompt=say,prompt_file=FOLDER/config.json]", "not both"),
        ("vlm[prompt='For {audience}']", "a listener that has a domain"),
        ("vlm", "needs an extra"),
    ],
)
def test_mistakes_show_without_building_any_agent(tiny, folder, monkeypatch, form, name, complaint):
    monkeypatch.setattr("refgame_env.support.extras.find_spec", lambda module: None)
    speaker = load(Speaker, form.format(name.replace("FOLDER", str(folder))))
    with pytest.raises(RefgameError, match=complaint):
        check_pairing([speaker], load(Listener, "general"), tiny.dataset.gallery)


@quick
@given(st.text(), st.integers(1, 400))
def test_any_answer_becomes_a_legal_utterance(text, times):
    (said,) = Utterances([as_utterance(text * times)]).texts
    assert len(said.splitlines()) <= 1
    assert "".join((text * times).replace("\0", "").split()).startswith("".join(said.split()))
