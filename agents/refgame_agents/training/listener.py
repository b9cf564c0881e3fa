"""Training a listener on people's utterances: one domain's, or all of them."""

from functools import partial

from torch import Tensor
from torch.nn.functional import embedding

from refgame_agents.models.listener import ListenerNet
from refgame_agents.training.fit import Examples, fit_chooser
from refgame_agents.training.human_examples import human_examples
from refgame_agents.workbench import Workbench
from refgame_env.support.cache import cached


def trained_listener(bench: Workbench, domain: str | None) -> ListenerNet:
    size, name = bench.settings.listener, domain or "general"

    def train(net: ListenerNet) -> None:
        def scores(batch: Examples) -> Tensor:
            return net(net.look(embedding(batch["images"], bench.features)), batch["tokens"])

        examples = human_examples(bench, "train", domain)
        validation = human_examples(bench, "val", domain)(0)
        net.know_only(examples(0)["tokens"])
        fit_chooser(bench, net, size, f"the {name} listener", examples, validation, scores)

    store = partial(cached, "listener", bench.key(__name__, size, domain))
    return bench.trained(f"listener/{name}", store, lambda: ListenerNet(*bench.shape, size), train)
