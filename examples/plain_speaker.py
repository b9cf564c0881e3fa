"""A new speaker. Try it with:

refgame benchmark --dataset shapes --speakers baseline,examples/plain_speaker.py:PlainSpeaker
"""

from refgame_agents import Speaker


class PlainSpeaker(Speaker):
    """Of several drafts, says the one with the fewest words that are new to its audience."""

    def __init__(self, kit, drafts=8):
        super().__init__(kit)
        self.drafts = drafts
        heard = kit.human_utterances(kit.data("train", domain=kit.audience))
        self.familiar = {word for text in heard for word in text.split()}

    def speak(self, view):
        model = self.kit.language_model
        drafts = model.drafts(view, self.drafts)
        return [min(model.texts(tokens), key=self.new_words) for tokens in drafts]

    def new_words(self, text):
        return sum(word not in self.familiar for word in text.split())
