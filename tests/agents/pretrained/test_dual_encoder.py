"""What a CLIP-family checkpoint must be, and what it is given to read."""

import json
import shutil

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env import RefgameError

SIZE = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SIZE | {"image_size": 32, "patch_size": 16}


def encoder_of(folder):
    return DualEncoder(str(folder), torch.device("cpu"), False)


def test_a_checkpoint_of_another_architecture_is_refused(tmp_path):
    config = hf.BlipConfig(text_config=SIZE | {"vocab_size": 16}, vision_config=VISION)
    hf.BlipForImageTextRetrieval(config).save_pretrained(tmp_path)
    with pytest.raises(RefgameError, match="tensors would be random"):
        encoder_of(tmp_path).model  # noqa: B018


@pytest.mark.parametrize("stand_in", [{}, {"text_projection.weight": torch.zeros(3, 3)}])
def test_a_missing_or_misshapen_tensor_is_refused(tiny_clip, tmp_path, stand_in):
    folder = shutil.copytree(tiny_clip, tmp_path / "model")
    tensors = load_file(tiny_clip / "model.safetensors")
    del tensors["text_projection.weight"]
    save_file(tensors | stand_in, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(RefgameError, match=r"would be random, such as text_projection\.weight"):
        encoder_of(folder).texts(["a cow"])


def test_siglip_reads_lower_case_whatever_its_tokenizer(tmp_path):
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *"COWcow"]
    config = hf.SiglipConfig(text_config=SIZE | {"vocab_size": len(tokens)}, vision_config=VISION)
    hf.SiglipModel(config).save_pretrained(tmp_path)
    tokenizer = hf.GemmaTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[])
    assert tokenizer("COW").input_ids != tokenizer("cow").input_ids
    hf.SiglipProcessor(hf.SiglipImageProcessor(), tokenizer).save_pretrained(tmp_path)
    shouted, plain, other = encoder_of(tmp_path).texts(["COW", "cow", "woo"]).tolist()
    assert shouted == pytest.approx(plain, abs=1e-6) and other != pytest.approx(plain, abs=1e-6)


def test_a_checkpoints_own_code_is_never_offered_a_run(tiny_clip, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_clip, tmp_path / "model")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    questions = []
    monkeypatch.setattr("builtins.input", lambda question: questions.append(question) or "no")
    with pytest.raises(RefgameError, match="custom code"):
        encoder_of(folder).model  # noqa: B018
    assert not questions


def test_loading_leaves_the_callers_logging_as_it_was(tiny_clip):
    hf.logging.set_verbosity_warning()
    encoder_of(tiny_clip).texts(["a cow"])
    assert hf.logging.get_verbosity() == hf.logging.WARNING
