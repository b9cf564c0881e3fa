"""The paper's listeners."""

from torch import Tensor

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.models.layers import in_order_of_length
from refgame_agents.training.listener import trained_listener
from refgame_env.game.views import ListenerView


class DomainListener(Listener):
    """Trained on one domain's utterances. It hears every other word as <unk>."""

    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
        self.net = trained_listener(kit.workbench, kit.audience)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench

        def scores(tokens: Tensor, images: Tensor) -> list[Tensor]:
            return [self.net(self.net.look(bench.look_up(images)), tokens)]

        return in_order_of_length(scores, bench.tokens(view.texts), bench.tensor(view.images))[0]


class GeneralListener(DomainListener):
    """The same network, trained on every domain."""

    has_domain = False
