"""What a run's folder gets."""

import pytest
from support import tiny_dataset

from refgame_env import Chain, Dataset, Mention
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.render.outputs import picture_of
from refgame_experiments.runs import files


@pytest.mark.parametrize("domains", [["farm"], ["farm", "sea"]])
def test_only_one_domain_gets_bars_in_place_of_a_heatmap(domains, tmp_path, monkeypatch):
    chains = [
        Chain(split, domain, [Mention(f"{split}-{domain}-{n}", "it", [0, 1, 2], n % 3)])
        for split in ("train", "val", "test_seen")
        for domain in domains
        for n in range(6)
    ]
    dataset, drawn = Dataset("few", tiny_dataset().gallery, chains, str(domains)), []
    monkeypatch.setattr("refgame_agents.zoo.load_dataset", lambda *_: dataset)
    monkeypatch.setattr(files, "picture_of", lambda f, **o: drawn.append(f) or picture_of(f, **o))
    results = run_benchmark(Benchmark("shapes", ["human"], listener="blind"), tmp_path)
    assert (tmp_path / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert len(drawn) == (len(domains) == 1)
    for figure in drawn:
        [bar], [flags] = figure.axes[0].patches, figure.texts
        assert bar.get_width() == results["summary"]["human"]["overall"]["mean"]
        assert "oracle" in flags.get_text()
