import pytest
import torch

from refgame_agents import Speaker
from refgame_agents.speakers.rerank import RerankSpeaker
from refgame_env import RefgameError, rules
from refgame_env.game.views import SpeakerView


@pytest.fixture
def view(zoo):
    return SpeakerView(zoo.dataset.gallery, rules.deal(zoo.dataset.split("val")[::100], 0))


def test_one_draft_is_the_baseline(zoo, view):
    assert zoo.speaker("rerank[drafts=1]", "food").speak(view) == zoo.speaker("baseline").speak(
        view
    )


def test_it_says_the_draft_that_the_simulator_rates_highest(zoo, view):
    speaker, model = zoo.speaker("rerank[drafts=6]", "food"), zoo.language_model

    def belief(texts):
        return speaker.simulator.scores(view, texts).softmax(dim=1)[range(len(view)), view.target]

    drafts = [model.texts(tokens) for tokens in model.drafts(view, 6).unbind(dim=1)]
    beliefs = torch.stack([belief(texts) for texts in drafts])
    assert (beliefs[0] < beliefs.amax(dim=0)).any()
    torch.testing.assert_close(belief(speaker.speak(view)), beliefs.amax(dim=0))


def test_remembered_drafts_are_those_of_the_same_question_only(zoo, view):
    def together_and_alone(name, audience, view):
        """Single rounds have too few drafts to be remembered."""
        speaker = zoo.speaker(name, audience)
        return speaker.speak(view), [speaker.speak(one)[0] for one in view.batches(1)]

    view = view[:4]
    first_mentions = SpeakerView(view.gallery, view.rounds.without_previous())
    for question in [
        ("rerank[drafts=64]", "food", view),
        ("rerank[drafts=64]", "indoor", view),
        ("rerank[drafts=64,top_p=0]", "food", view),
        ("rerank[drafts=64]", "food", first_mentions),
    ]:
        together, alone = together_and_alone(*question)
        assert together == alone


def test_a_plug_in_cannot_change_the_drafts_that_rerank_remembers(zoo, view):
    class Spoiler(RerankSpeaker):
        def speak(self, view):
            self._sample(view).zero_()
            return [""] * len(view)

    view, speaker = view[:4], zoo.speaker("rerank[drafts=64]", "food")
    said = speaker.speak(view)
    zoo.speaker(Spoiler, "food", drafts=64).speak(view)
    assert speaker.speak(view) == said


@pytest.mark.parametrize(
    "name", ["rerank[drafts=2049]", "guided[beams=1025]", "online[beams=1025]"]
)
def test_an_absurd_width_is_refused(zoo, name):
    with pytest.raises(RefgameError, match=r"<= (2048|1024)"):
        zoo.speaker(name, "food")


class Formal(Speaker):
    """The language model's drafts after an empty one, with capitals and full stops."""

    def speak(self, view):
        return [texts[0] for texts in self.drafts(view, 1)]

    def drafts(self, view, count):
        model = self.kit.language_model
        drafts = model.drafts(view, count - 1)
        return [["", *(f"{text.title()}." for text in model.texts(row))] for row in drafts]


def test_a_sources_drafts_are_ranked_whatever_their_spelling(zoo, view):
    speaker = zoo.speaker("rerank", "food", drafts=7, source=Formal)
    expected = zoo.speaker("rerank[drafts=6]", "food").speak(view)
    assert speaker.speak(view).texts == [f"{text.title()}." for text in expected]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("rerank[source=baseline]", "needs a method drafts"),
        ("rerank[source=vml]", "unknown speaker 'vml'"),
        ("rerank[source=vlm,top_p=0.5]", "give top_p to the source"),
    ],
)
def test_a_bad_source_gets_one_line(zoo, name, complaint):
    with pytest.raises(RefgameError, match=complaint):
        zoo.speaker(name, "food")
