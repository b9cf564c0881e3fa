"""Benchmarks with chat models: what a run keeps, and what a dry run counts."""

import json
import re

import pytest
from mock_chat import MockChat, completion
from support import QUICK_RUN, read_run, run_command


def answer(body, number):
    return completion(f" A red\nthing {body['seed']}" if body["model"] == "a" else "Picture 2.")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockChat(answer) as server:
        yield server


@pytest.fixture
def benchmark(server, capsys, tmp_path):
    """In `options`, A, B and C stand for three of the server's models."""

    def run(options):
        options = re.sub("[ABC]", lambda m: f"vlm[model={m[0].lower()},url={server.url}]", options)
        outcome = run_command(capsys, *QUICK_RUN, "--out", tmp_path / "run", *options.split())
        assert outcome.status == 0, outcome.err
        return outcome.out

    return run


def test_a_run_keeps_raw_replies_and_counts_each_once(benchmark, server, tmp_path):
    benchmark("--limit=5 --speakers=A,again=A --listener=B --transfer=C")
    lines, results = read_run(tmp_path / "run")
    for line in lines:
        (said,), (heard,) = line["speaker_replies"], line["listener_replies"]
        assert said["text"].startswith(" A red\nthing") and line["utterance"].startswith("A red t")
        assert (line["choice"], heard["text"], heard["prompt_tokens"]) == (1, "Picture 2.", 100)
    overheard = json.loads((tmp_path / "run/transfer.jsonl").read_bytes().splitlines()[0])
    assert overheard["replies"][0]["text"] == "Picture 2."
    totals = {"replies": 5, "prompt_tokens": 500, "completion_tokens": 15}
    assert results["usage"] == dict.fromkeys(("speakers", "listener", "transfer"), totals)
    assert len(lines) == 10 and len(server.bodies) == 15


def test_a_larger_limit_or_another_listener_pays_only_for_what_is_new(benchmark, server):
    benchmark("--limit=5 --speakers=A --listener=blind")
    benchmark("--limit=8 --speakers=A --listener=domain --transfer=none")
    assert len(server.bodies) == 8


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ("--limit=4 --speakers=human --listener=blind", 0),
        ("--limit=4 --speakers=A,human --listener=B --transfer=C --seeds=2", 2 * 4 * 5),
        ("--limit=4 --speakers=rerank[drafts=3,source=A] --listener=general --transfer=none", 12),
        ("--limit=12 --repetitions=2 --speakers=A --listener=B", 2 * 12),
    ],
)
def test_a_dry_run_counts_what_the_run_then_asks(benchmark, server, tmp_path, options, requests):
    def counts():
        return [int(number) for number in re.findall(r"\d+", benchmark(f"{options} --dry-run"))]

    assert counts() == [requests, 0]
    assert not server.bodies and not (tmp_path / "run").exists()
    benchmark(options)
    assert len(server.bodies) == requests and counts() == [0, requests]
