"""How well `refgame benchmark` keeps a slow and faulty chat server busy, and survives a kill."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mock_chat import MockChat, Response, completion, failure

LATENCY, TIMEOUT, RETRY_AFTER = 0.2, 3, 0.5
PATIENCE = 300
"""Seconds after which a run is given up."""


class FaultyServer(MockChat):
    """Answers 2% of requests with 429, and one each with 500, a stall and 5,000 bytes."""

    def __init__(self, rounds: int) -> None:
        super().__init__(self._answer)
        self.rounds, self.began, self.ended = rounds, 0.0, 0.0

    def _answer(self, body: dict[str, Any], number: int) -> Response:
        self.began = self.began or time.perf_counter()
        if number == self.rounds // 10:
            return failure(500, retry_after=0)
        if number == self.rounds // 5:
            time.sleep(2 * TIMEOUT)
            return failure(504)
        if number % 50 == 49:
            return failure(429, retry_after=RETRY_AFTER)
        time.sleep(LATENCY)
        self.ended = time.perf_counter()
        return completion("long " * 1000 if number == self.rounds // 4 else "the red circle")


def start(server: FaultyServer, folder: Path, args: argparse.Namespace) -> subprocess.Popen[bytes]:
    speaker = f"vlm[url={server.url},model=mock,concurrency={args.concurrency},timeout={TIMEOUT}]"
    command = [sys.executable, "-m", "refgame_experiments", "benchmark", f"--speakers={speaker}"]
    command += [f"--dataset={args.dataset}", "--split=train", f"--limit={args.rounds}"]
    command += ["--listener=blind", f"--out={folder / 'run'}"]
    variables = {"REFGAME_HOME": str(folder), "OPENAI_API_KEY": "", "no_proxy": "127.0.0.1"}
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)


def finish(process: subprocess.Popen[bytes]) -> None:
    try:
        if process.wait(PATIENCE):
            sys.exit("the run failed")
    finally:
        process.kill()


def throughput(folder: Path, args: argparse.Namespace) -> None:
    with FaultyServer(args.rounds) as server:
        finish(start(server, folder, args))
    lines = [json.loads(line) for line in (folder / "run/rounds.jsonl").read_bytes().splitlines()]
    seconds, ideal = server.ended - server.began, args.rounds * LATENCY / args.concurrency
    print(
        f"{len(lines):,} rounds, {sum('error' in line for line in lines)} failed, in "
        f"{len(server.bodies):,} requests and {seconds:.1f} s from the first to the last: "
        f"{ideal / seconds:.0%} of what {args.concurrency} at once allow"
    )


def kill_and_rerun(folder: Path, args: argparse.Namespace) -> None:
    with FaultyServer(args.rounds) as server:
        process, deadline = start(server, folder, args), time.monotonic() + PATIENCE
        while len(server.bodies) < args.rounds / 2 and process.poll() is None:
            if time.monotonic() > deadline:
                break
            time.sleep(0.01)
        process.kill()
        process.wait()
        time.sleep(LATENCY)
        cached, sent = len(list(folder.glob("*/reply/*.entry"))), len(server.bodies)
        finish(start(server, folder, args))
    asked = len({body["seed"] for body in server.bodies[sent:]})
    print(
        f"Killed with {cached} replies cached. The rerun asked for {asked}, "
        f"so it repeated {cached + asked - args.rounds}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="shapes")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--concurrency", type=int, default=8)
    arguments = parser.parse_args()
    for measure in throughput, kill_and_rerun:
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), arguments)
