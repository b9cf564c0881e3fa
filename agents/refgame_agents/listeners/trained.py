"""The paper's listeners, trained on people's utterances: one domain's, or all of them."""

from functools import partial

from torch import Tensor

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.models.layers import in_order_of_length
from refgame_agents.models.listener import ListenerNet, Scene
from refgame_agents.training.fit import Examples, fit_chooser, human_examples
from refgame_agents.training.stages import Curve
from refgame_env.game.views import ListenerView


class DomainListener(Listener):
    """Trained on one domain's utterances. It hears every other word as <unk>."""

    depends_on_seed = True
    rounds_at_once = 5000

    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
        size = kit.settings.listener
        make = partial(ListenerNet, *kit.workbench.shape, size)
        self.net = kit.trained("listener", __name__, size, make, self._train)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench

        def scores(tokens: Tensor, *seen: Tensor) -> list[Tensor]:
            return [self.net(Scene(*seen), tokens)]

        scene = self.net.look(bench.features, bench.tensor(view.images))
        return in_order_of_length(scores, bench.tokens(view.texts), *scene)[0]

    def _train(self, net: ListenerNet) -> Curve:
        kit = self.kit

        def scores(batch: Examples) -> Tensor:
            return net(net.look(kit.workbench.features, batch["images"]), batch["tokens"])

        examples = human_examples(kit, "train", kit.audience)
        validation = human_examples(kit, "val", kit.audience)(0)
        net.know_only(examples(0)["tokens"])
        name = f"the {kit.audience or 'general'} listener"
        return fit_chooser(kit, net, kit.settings.listener, name, examples, validation, scores)


class GeneralListener(DomainListener):
    """The same network, trained on every domain."""

    has_domain = False
