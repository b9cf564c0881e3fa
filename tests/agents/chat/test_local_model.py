"""`vlm` with a model in this process."""

import pytest
import torch
from support import entries, read_run, run_command, some_rounds, tiny_zoo

from refgame_agents import Speaker
from refgame_agents.chat import local
from refgame_agents.chat.local import LocalModel
from refgame_agents.loading.loader import load
from refgame_env import RefgameError, SpeakerView, rules
from refgame_env.game.schedule import repeat

WORDS = ["Cow.", "Pig,", "Hen!", "Goat", "Cod", "Eel", "farm", "sea", "say", "tell"]
TEMPLATE = (
    "{% for message in messages %}{% for part in message['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>' }} {% endfor %}{% endfor %}"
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
    """The texts of each conversation that the model has answered."""
    conversations, complete = [], LocalModel.complete

    def spy(model, request):
        replies = complete(model, request)
        parts = [part for turn in request.conversation for part in turn.parts]
        conversations.append([part for part in parts if isinstance(part, str)])
        return replies

    monkeypatch.setattr(LocalModel, "complete", spy)
    return conversations


def test_neither_the_batch_nor_torchs_generator_matters(vlm, view, monkeypatch, tmp_path):
    state, whole = torch.get_rng_state(), vlm().speak(view).texts
    assert len(set(whole)) > 4 and torch.equal(state, torch.get_rng_state())
    assert {word for text in whole for word in text.split()} <= {*WORDS}
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "another"))
    speaker = vlm()
    assert [speaker.speak(view[row]).texts[0] for row in reversed(range(8))] == whole[::-1]
    drafts = [each.texts for each in speaker.drafts(view, 3)]
    assert [texts[0] for texts in drafts] == whole != [texts[1] for texts in drafts]


def test_a_saved_model_keeps_its_prompts_file(tiny, folder, vlm, view, asked, tmp_path):
    prompt = tmp_path / "prompt.txt"
    prompt.write_text("tell")
    vlm(prompt_file=prompt).save(tmp_path / "kept")
    rerank = tiny.speaker(f"rerank[source=vlm[model={folder},prompt_file={prompt}]]", "farm")
    with pytest.raises(RefgameError, match="vlm cannot take a file as its prompt_file"):
        rerank.save(tmp_path / "inside")
    prompt.unlink()
    tiny.speaker(tmp_path / "kept").speak(view[0])
    assert asked == [["tell"]]


def test_a_reply_is_served_again_only_for_the_same_content(vlm, view, asked, empty_home):
    said = vlm().speak(view[:3]).texts
    assert vlm("sea").speak(view).texts[:3] == said
    assert len(asked) == len(entries(empty_home, "reply")) == 8
    for change in {"prompt": "say"}, {"temperature": 2}, {"top_p": 0.5}, {"max_tokens": 2}:
        asked.clear()
        vlm(**change).speak(view[:2])
        assert len(asked) == 2


def test_tokens_are_counted_up_to_the_end(vlm, view):
    drafts = vlm(prompt="say say", top_p=1, temperature=9).drafts(view, 4)
    replies = [reply for each in drafts for (reply,) in each.replies]
    assert {reply.prompt_tokens for reply in replies} == {4 + 2}
    assert {r.completion_tokens for r in replies if r.finish_reason == "length"} == {4}
    ended = [reply for reply in replies if reply.finish_reason == "stop"]
    assert all(len(reply.text.split()) < reply.completion_tokens for reply in ended)
    assert min(reply.completion_tokens for reply in ended) < 4


def test_a_model_saved_over_another_is_not_mistaken_for_it(vlm, view, tmp_path):
    before = vlm(model=save_model(tmp_path / "model")).speak(view).texts
    assert vlm(model=save_model(tmp_path / "model", seed=1)).speak(view).texts != before


def test_a_picture_is_encoded_once_in_a_game_to_the_same_effect(tiny, vlm, monkeypatch, tmp_path):
    from transformers import CLIPVisionModel

    seen, forward = [], CLIPVisionModel.forward

    def spy(tower, pixels, **options):
        seen.append(len(pixels))
        return forward(tower, pixels, **options)

    def play():
        local._load.cache_clear()
        speaker, game = vlm(prompt="{distractors}"), repeat(tiny.dataset.split("val")[:1], 2)
        played = rules.play(
            speaker, tiny.listener("blind"), speaker.kit.gallery, rules.deal(game, 0)
        )
        local._load.cache_clear()
        return played.utterances.texts

    monkeypatch.setattr(CLIPVisionModel, "forward", spy)
    said = play()
    assert seen == [1, 1, 1] and len(set(said)) > 3
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "another"))
    monkeypatch.setattr(local, "_RememberingEncoder", lambda encode: encode)
    assert play() == said and sum(seen) > 30


def test_a_model_without_a_chat_template_speaks(vlm, view, tmp_path):
    said = vlm(model=save_model(tmp_path / "blip", "blip"), prompt="say say say").drafts(view, 2)
    assert len({text for each in said for text in each.texts}) > 4


def test_a_control_token_in_a_message_stays_text(vlm, view):
    view.rounds.previous[0] = "<image> cow"
    assert any(vlm(prompt="say {previous} {distractors}").drafts(view[0], 4)[0].texts)


def test_a_conversation_longer_than_the_model_reads_is_refused(vlm, view):
    with pytest.raises(RefgameError, match="reads 2,048 tokens, not 3,004"):
        vlm(prompt="say " * 3000).speak(view[0])


def test_a_listeners_raw_reply_is_kept_when_it_names_nothing(tiny, folder, view, empty_home):
    listener = tiny.listener("vlm", model=folder, max_tokens=3)
    played = rules.play(tiny.speaker("human"), listener, view.gallery, view.rounds[:2])
    assert (played.choices == -1).all() and listener.failures.causes.total() == 2
    assert all(reply.prompt_tokens > 3 * 4 for (reply,) in played.listener_replies)


def test_it_answers_anew_for_a_listener_only_if_the_prompt_names_it(vlm, view, asked):
    for domain in "sea", "farm":
        vlm(domain, prompt="say").speak(view[0])
        vlm(domain, prompt="tell {audience}").speak(view[0])
    assert asked == [["say"], ["tell sea"], ["tell farm"]]


@pytest.mark.parametrize("form", ["{}", "rerank[drafts=2,source={}]"])
def test_a_prompt_file_is_read_once_and_followed(tiny, folder, view, asked, tmp_path, form):
    name = form.format(f"vlm[model='{folder}',prompt_file='{tmp_path}/p.txt',max_tokens=3]")
    for text in "say", "tell":
        (tmp_path / "p.txt").write_bytes(f"\ufeff{text}\r\n".encode())
        speaker = tiny.speaker(name, "sea")
        (tmp_path / "p.txt").write_text("edited during the run")
        asked.clear()
        speaker.speak(view)
        assert asked == [[text]] * len(view)


def test_a_crash_is_no_result_and_a_rerun_resumes(
    folder, empty_home, tmp_path, monkeypatch, capsys
):
    from transformers import LlavaForConditionalGeneration as Llava

    calls, generate = [], Llava.generate

    def out_of_memory_once(*arguments, **options):
        calls.append(None)
        if len(calls) == 4:
            raise torch.OutOfMemoryError("no room\nand advice")
        return generate(*arguments, **options)

    monkeypatch.setattr(Llava, "generate", out_of_memory_once)
    command = "benchmark", "--dataset=shapes", "--listener=blind", "--limit=6", "--out", tmp_path
    command += ("--speakers", f"vlm[model='{folder}',max_tokens=3]")
    outcome = run_command(capsys, *command)
    assert outcome.status == 2 and "OutOfMemoryError: no room; finished replies" in outcome.err
    assert not (tmp_path / "results.json").exists()
    assert run_command(capsys, *command).status == 0
    assert len(calls) == 6 + 1 and len(read_run(tmp_path)[0]) == 6


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("vlm[prompt='For {listener}']", "unknown slot '{listener}'"),
        ("vlm[recap='{audience}']", "unknown slot '{audience}'"),
        ("vlm[prompt='{system}Be brief']", "needs a {user}"),
        ("vlm[prompt=' ']", "some text"),
        ("vlm[prompt_file=FOLDER/none.txt]", "No such file"),
        ("vlm[prompt_file=FOLDER/model.safetensors]", "UTF-8"),
        ("vlm[prompt=say,prompt_file=FOLDER/config.json]", "not both"),
        ("vlm[prompt='For {audience}']", "a listener that has a domain"),
        ("vlm[model=FOLDER/..]", "cannot load"),
        ("vlm[temperature=-1]", "temperature cannot be -1"),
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
        speaker.check_pairing(tiny.dataset.gallery, has_domain=False)
