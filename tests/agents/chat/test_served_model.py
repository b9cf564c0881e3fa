"""`vlm` behind a server, which is a mock on loopback."""

import base64
import io
import pickle
import threading
import time
import traceback

import pytest
from mock_chat import MockChat, Response, completion, failure
from PIL import Image
from support import QUICK_RUN, run_command, some_rounds, tiny_zoo

from refgame_agents.chat.server import Server
from refgame_env import RefgameError, SpeakerView, rules
from refgame_env.game.schedule import repeat

KEY = "sk-test-0123456789abcdef"


def parts(body):
    """All that a request shows: texts, and the tiny dataset's pictures as their indices."""
    shown = []
    for message in body["messages"]:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            if "text" in part:
                shown.append(part["text"])
            else:
                data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
                shown.append(Image.open(io.BytesIO(data)).getpixel((0, 0))[0] // 30)
    return shown


def pictures(body):
    return [part for part in parts(body) if isinstance(part, int)]


def perfect(body, number):
    """Calls a picture by its index, and finds the label of the one that is called so."""
    if body["model"] == "speaker":
        return completion(f" shade\n{pictures(body)[-3]}")
    *earlier, question = parts(body)
    meant = int(question.partition("shade ")[2][0])
    labels = dict(zip(earlier[-5::2], earlier[-6::2], strict=True))
    return completion(labels[meant].splitlines()[-1].removesuffix(": "))


def by_seed(body, number):
    return completion(f"cow {body['seed']}")


@pytest.fixture
def server(empty_home, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockChat(by_seed) as server:
        yield server


@pytest.fixture(scope="module")
def tiny():
    return tiny_zoo()


@pytest.fixture
def view(tiny):
    return SpeakerView(tiny.dataset.gallery, some_rounds(tiny, 12))


@pytest.fixture
def speaker(tiny, server):
    return lambda **options: tiny.speaker(
        "vlm", **{"url": server.url, "model": "speaker"} | options
    )


@pytest.fixture
def listener(tiny, server):
    return lambda **options: tiny.listener("vlm", url=server.url, model="listener", **options)


def test_both_roles_see_the_pictures_in_the_order_dealt(server, speaker, listener, view):
    server.answer = perfect
    played = rules.play(speaker(), listener(), view.gallery, view.rounds)
    assert played.utterances.texts == [f"shade {image}" for image in view.rounds.target_image]
    assert played.choices.tolist() == view.target.tolist() and len(set(view.target)) == 3
    seen = {tuple(pictures(body)) for body in server.bodies if body["model"] == "listener"}
    assert seen == set(map(tuple, view.images.tolist()))


@pytest.mark.parametrize(("history", "most"), [(None, 5), (2, 2), (0, 0)])
def test_a_game_is_one_conversation(tiny, server, speaker, listener, history, most):
    server.answer = perfect
    game = rules.deal(repeat(tiny.dataset.split("val")[:1], repetitions=2), 0)
    players = speaker(history=history), listener(history=history)
    played = rules.play(*players, tiny.dataset.gallery, game)
    assert played.choices.tolist() == game.target.tolist()
    earlier = game.target_image[5 - most : 5].tolist()
    spoken, heard = ([b for b in server.bodies if b["model"] == p.model.name][-1] for p in players)
    assert pictures(spoken)[:-2] == [*earlier, game.target_image[-1]]
    assert [m["role"] for m in spoken["messages"]] == ["user", "assistant"] * most + ["user"]
    assert [m["content"] for m in spoken["messages"][1::2]] == [f"shade {i}" for i in earlier]
    if most:
        assert pictures(heard) == [*earlier, *game.images[-1]]
        assert str(parts(heard)).count("your choice was right") == most


def test_nothing_is_paid_for_twice(server, speaker, view):
    said = speaker().speak(view[:5]).texts
    assert speaker(concurrency=2, url=server.url + "/").speak(view).texts[:5] == said
    assert len(server.bodies) == len(view)
    drafts = speaker().drafts(view, 3)
    assert [texts.texts[0] for texts in drafts[:5]] == said and len(set(drafts[0].texts)) == 3
    assert len(server.bodies) == 3 * len(view)
    for change in {"model": "other"}, {"temperature": 1}, {"extra_body": {"stop": "."}}:
        server.bodies.clear()
        speaker(**change).speak(view[0])
        assert len(server.bodies) == 1
    server.bodies.clear()
    speaker(temperature=0, prompt="say").drafts(view, 2)
    assert len(server.bodies) == len(set(view.rounds.target_image))
    assert server.bodies[0]["temperature"] == 0 and "top_p" not in server.bodies[0]


def test_requests_overlap_up_to_the_stated_number(server, speaker, view):
    together = threading.Barrier(4, timeout=30)
    server.answer = lambda body, number: completion(f"cow {together.wait()}")
    assert all(speaker(concurrency=4, retries=0).speak(view).texts)
    assert server.most_at_once == 4


def test_it_waits_and_retries_as_the_server_asks(server, speaker, view):
    times, released = [], threading.Event()

    def answer(body, number):
        times.append(time.monotonic())
        if number == 2:
            released.wait(30)
        return {0: failure(429, retry_after=0.7), 1: failure(500)}.get(number, completion("cow"))

    server.answer = answer
    assert speaker(timeout=0.5).speak(view[0]).texts == ["cow"]
    released.set()
    assert times[1] - times[0] >= 0.7 and len(times) >= 4


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        (failure(503, "down for now"), "503.*down for now"),
        (failure(400, "no such model"), "400.*no such model"),
        (Response(b"<html>Sign in</html>"), "no chat completion: <html>Sign in"),
        (Response({"choices": []}), "no chat completion"),
        (completion("co", "error"), "no chat completion"),
        (Response({}, 307, (("Location", "/v1/elsewhere"),)), "307"),
    ],
)
def test_an_outage_is_no_result_and_a_rerun_resumes(server, speaker, view, response, complaint):
    server.answer = lambda body, number: by_seed(body, number) if number < 5 else response
    with pytest.raises(RefgameError, match=f"{complaint}.*a rerun resumes"):
        speaker(concurrency=3, retries=1).speak(view)
    answered = {body["seed"] for body in server.bodies[:5]}
    assert len({body["seed"] for body in server.bodies}) <= 5 + 3
    server.answer, server.bodies = by_seed, []
    assert all(speaker().speak(view).texts)
    assert len(server.bodies) == len(view) - 5
    assert answered.isdisjoint(body["seed"] for body in server.bodies)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (completion("cow " * 300), "bytes"),
        (completion(None, "length"), "empty, and was cut"),
        (completion(None, refusal="I will not"), "refused"),
        (completion("a", "content_filter"), "refused"),
        (failure(400, "filtered", code="content_filter"), "refused"),
    ],
)
def test_a_bad_answer_loses_its_round_for_good(tiny, server, speaker, view, response, cause):
    server.answer = lambda body, number: by_seed(body, number) if number else response
    for _ in range(2):
        agent = speaker(concurrency=1)
        played = rules.play(agent, tiny.listener("blind"), view.gallery, view.rounds[:2])
        assert cause in played.errors[0] and not played.errors[1] and played.choices[0] == -1
        assert agent.failures.causes.total() == 1
    assert len(server.bodies) == 2


def test_half_an_emoji_does_not_stop_the_run(server, speaker, view):
    server.answer = lambda body, number: completion("cow \ud83d", "length")
    assert speaker().speak(view[0]).texts == ["cow ?"]


def test_a_reply_that_names_no_candidate_is_never_the_first(tiny, server, listener, view):
    server.answer = lambda body, number: completion("A cow.")
    played = rules.play(tiny.speaker("human"), listener(), view.gallery, view.rounds)
    assert (played.choices == -1).all() and 0 in view.target
    assert all("names no candidate" in error for error in played.errors)


def test_fields_can_be_added_and_removed(tiny, server, view):
    body = """'{"max_tokens": null, "max_completion_tokens": 9}'"""
    tiny.speaker(f"vlm[url={server.url}/chat/completions,extra_body={body}]").speak(view[0])
    assert server.bodies[0]["max_completion_tokens"] == 9 and "max_tokens" not in server.bodies[0]


@pytest.mark.parametrize("status", [401, 404])
def test_the_key_is_sent_and_never_kept(server, speaker, view, monkeypatch, empty_home, status):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/elsewhere")
    server.answer = lambda body, n: failure(status, f"bad {KEY}") if n else completion(f"a {KEY}")
    agent = speaker()
    assert agent.speak(view[0]).texts == ["a [key]"]
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    with pytest.raises(RefgameError, match=str(status)) as caught:
        agent.speak(view[1])
    kept = [path.read_bytes() for path in empty_home.rglob("*") if path.is_file()]
    kept += [pickle.dumps(agent.model), "".join(traceback.format_exception(caught.value)).encode()]
    assert not any(KEY.encode() in content for content in kept)


def test_a_proxy_gets_nothing_that_is_meant_for_this_machine(server, speaker, view, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "")
    with MockChat(by_seed) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert all(speaker(retries=0).speak(view[0]).texts)
    assert len(server.bodies) == 1 and not proxy.bodies


def test_the_usual_key_crosses_no_network_unencrypted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Server("http://lab.invalid/v1", None, 1, 0).key == ""
    assert Server("http://lab.invalid/v1", "OPENAI_API_KEY", 1, 0).key == KEY
    assert Server("https://lab.invalid/v1", None, 1, 0).key == KEY


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("url=http://me:secret@HOST/v1", "no user, password or query"),
        ("url=http://HOST/v1?key=secret", "no user, password or query"),
        ("url=HOST/secret", "must be like"),
        ("url=''", "must be like"),
        ("url=http://HOST/v1,key_variable=secret", "environment variable"),
        ("url=http://HOST/v1,api_key=secret", "its options are"),
        ("url=http://me:secret@HOST/v1,concurrency=0", "concurrency"),
        ("url=http://HOST/v1,extra_body='[1]'", "extra_body"),
        ("url=http://HOST/v1,split_pictures=true", "for a local model"),
        ("concurrency=4", "needs url="),
    ],
)
def test_a_bad_option_is_refused_and_not_repeated(server, capsys, tmp_path, options, complaint):
    name = f"vlm[{options}]".replace("HOST", f"127.0.0.1:{server.server_port}")
    outcome = run_command(capsys, *QUICK_RUN, "--speakers", name, "--out", tmp_path / "run")
    assert outcome.status == 2 and complaint in outcome.err and "secret" not in outcome.err
    assert not server.bodies and not (tmp_path / "run").exists()


def test_rerank_keeps_every_draft_and_fails_only_if_all_do(tiny, server, view):
    server.answer = lambda body, number: completion("the cow" if number == 1 else "")
    rerank = tiny.speaker(f"rerank[drafts=3,source=vlm[url={server.url},concurrency=1]]", "farm")
    said = rerank.speak(view[:2])
    assert said.texts == ["the cow", ""] and said.errors == [None, "the reply is empty"]
    assert [[reply.text for reply in own] for own in said.replies] == [
        ["", "the cow", ""],
        [""] * 3,
    ]
