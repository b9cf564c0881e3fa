"""The poster's listeners and speakers, trained unless the cache has them."""

from refgame_agents.kit import Kit
from refgame_agents.pragmatic.domain_agnostic import DomainAgnosticListener
from refgame_agents.pragmatic.domain_specific import DomainSpecificListener, Member, trained_member
from refgame_agents.pragmatic.pieces import Pieces
from refgame_agents.pragmatic.settings import PragmaticsSettings
from refgame_agents.pragmatic.speaker import PragmaticSpeaker, trained_speaker
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.zoo import Zoo
from refgame_env.data.dataset import Dataset
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_experiments.pragmatics.conditions import Condition
from refgame_experiments.pragmatics.config import DA, DS, HELD_OUT, TEACHERS
from refgame_experiments.pragmatics.worlds import TEACHER, World


class Lab:
    """Its agents play the games of `world.dataset`, through `rules` or in an environment."""

    def __init__(
        self, world: World, settings: PragmaticsSettings, model: str, device: str = "auto"
    ) -> None:
        self.world, self.settings, self._device = world, settings, device
        self.workbench = bench = self._kit(0).workbench
        self.pieces = Pieces(model)
        self._encoder = DualEncoder(model, bench.device, bench.trains_in_bfloat16)
        self._teachers: dict[tuple[str, int], DomainSpecificListener | DomainAgnosticListener] = {}
        longest = self.pieces.encode(world.dataset.utterances.tolist()).shape[1] - 1
        if longest > settings.speaker.max_tokens:
            raise RefgameError(f"a caption has {longest} tokens; raise speaker.max_tokens to that")

    def teacher(self, name: str, seed: int = 0) -> DomainSpecificListener | DomainAgnosticListener:
        """`ds` is the first member of `ensemble`."""
        require_one_of("listener", name, TEACHERS)
        if (name, seed) not in self._teachers:
            kit, size = self._kit(seed), 1 if name == DS else self.settings.ensemble
            self._teachers[name, seed] = (
                DomainAgnosticListener(kit, self.pieces, self._encoder)
                if name == DA
                else DomainSpecificListener(
                    kit, self.pieces, [self._member(TEACHER, n, seed) for n in range(size)]
                )
            )
        return self._teachers[name, seed]

    def held_out(self, number: int, seed: int = 0) -> DomainSpecificListener:
        """A listener that teaches no speaker, and shares no training game with any teacher."""
        member = self._member(HELD_OUT, number, seed)
        return DomainSpecificListener(self._kit(seed), self.pieces, [member])

    def speaker(self, condition: Condition, seed: int = 0) -> PragmaticSpeaker:
        updates, captions, teacher = condition
        return trained_speaker(
            self._kit(seed),
            self.pieces,
            self.settings.speaker,
            updates,
            captions,
            self.teacher(teacher, seed) if teacher else None,
            condition.name,
        )

    def _member(self, role: str, number: int, seed: int) -> Member:
        kit = self._kit(seed, self.world.lessons(role, number, seed))
        name = f"{role} listener {number + 1}"
        return trained_member(kit, self.pieces, self.settings.listener, name)

    def _kit(self, seed: int, dataset: Dataset | None = None) -> Kit:
        # Of the benchmark's settings, only the precision bears on these networks.
        return Kit(Zoo(dataset or self.world.dataset, seed, device=self._device))
