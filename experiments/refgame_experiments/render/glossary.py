"""The field's terms and the built-in agents, in a sentence each, for someone new to them."""

BELOW_CHANCE = (
    "A listener can fall below chance here, probably because in training it met these pictures "
    "only as wrong answers and learned to avoid them."
)

SPEAKERS = {
    "human": "Says what a person said in the same round of the dataset.",
    "baseline": "Samples from a language model that learned to describe the target from people's "
    "utterances. It does not adapt.",
    "self-aware": "Tries the baseline's utterance on a simulator of a listener that knows every "
    "domain, and steers h0 until that simulator chooses the target.",
    "audience-aware": "Tries the baseline's utterance on a simulator of the very listener that it "
    "faces, and steers h0 until that simulator chooses the target.",
    "listener-stop": "Steers as audience-aware does, but stops when the real listener is right.",
    "noise": "A control: audience-aware, with each step in a random direction.",
    "copy-previous": "A control: repeats the previous mention, and says nothing at a first one.",
    "lookup": "A control: says the training utterance that worked best for this target.",
    "rsa": "Rational Speech Acts: prefers words that fit the target better than the others.",
    "rerank": "Samples many utterances, and says the one that a simulator rates highest.",
    "ppo": "The language model, fine-tuned by reinforcement learning against its listener.",
    "guided": "Learns from its listener's choices how it takes each word, and searches for a "
    "fluent utterance of words that work.",
    "online": "Searches as guided does, but is not told who listens, and finds out while playing.",
    "convention": "Shortens what has worked with this partner, and repairs what has not.",
    "vlm": "A pretrained vision-language model, prompted to describe the target.",
}

LISTENERS = {
    "domain": "One for each domain. It is trained on that domain alone, and knows no other words.",
    "general": "One listener, trained on every domain.",
    "pretrained": "One for each domain. It starts from a pretrained image-text model.",
    "pretrained-general": "Starts from a pretrained image-text model, and learns every domain.",
    "clip": "A pretrained image-text model, with no training on this dataset.",
    "clip-ensemble": "The mean of two pretrained image-text models, with no training.",
    "lay": "Sees well, through a pretrained model, but knows only a few words.",
    "contextual": "Trained on this dataset to compare the candidates with each other.",
    "rsa": "Reasons about why a speaker would have said that of each candidate.",
    "corpus": "Knows what people called each picture in training. It does not look at pictures.",
    "adaptive": "Learns its partner's names for things during a game.",
    "vlm": "A pretrained vision-language model, prompted to name a candidate.",
    "blind": "A control: ignores the words, and picks what was most often the target in training.",
    "elimination": "A control: ignores the words, and picks what has not yet been the target in "
    "this repetition.",
}

# By name: a pattern that finds the term in a page, and what it means.
TERMS = {
    "Domain": (
        "domain",
        "A topic of the pictures, such as food. A listener may know the words of only one.",
    ),
    "IND and OOD": (
        "IND|OOD",
        "In domain and out of domain: rounds of the listener's own domain, and of the others.",
    ),
    "Transfer": (
        "transfer|another seed",
        "Accuracy with another listener, which hears the same utterances and which no speaker "
        "could learn from. A gain that vanishes here rests on one listener's quirks.",
    ),
    "Choices seen": (
        "Choices seen",
        "How many of one listener's choices the speaker was shown, to learn from. The first "
        "number counts training rounds; val counts validation rounds.",
    ),
    "Oracle": (
        "oracle",
        "A speaker that uses something of the test rounds that a real one could not, such as the "
        "listener's answer. It is a yardstick, not a method.",
    ),
    "Simulator": (
        "simulators?",
        "A network inside a speaker that predicts which candidate a listener will choose.",
    ),
    "h0": ("h0", "The vector from which the speaker's language model starts an utterance."),
    "Steering": (
        "steer(ed|ing|s)",
        "Changing h0, step by step, to make the simulator choose the target. Each step gives a new "
        "utterance, and no weight changes. The paper also calls it adaptation.",
    ),
    "Mention": (
        "mentions?",
        "One description of a target. At a later mention the speaker may be given the one before.",
    ),
    "Game and repetition": (
        "repetitions?",
        "In a game, one speaker and one listener meet the same pictures again and again. Each "
        "picture is the target once in a repetition.",
    ),
    "Novelty": (
        "novelty",
        "The word novelty rate of Hua and Artzi 2024. It is 0 for a message that only drops words "
        "from the previous one about the same picture, and grows with each word that is new.",
    ),
    "Likeness": (
        "likeness",
        "How many words two messages about one picture share, from 0 to 100. A pair has a "
        "convention of its own if its likeness within is well above its likeness across pairs.",
    ),
    "Unseen targets": (
        "test_unseen|unseen targets",
        f"Pictures that were never a target in training. {BELOW_CHANCE}",
    ),
    "Failed": (
        r"Failed (rounds|\(%)",
        "An agent refused, or said too much, or named no candidate. The round is lost.",
    ),
    "Drift": ("drift", "How far a speaker's utterances have moved from ordinary language."),
    "Seed": ("seeds?", "Each seed trains networks of its own. ± is the sd over seeds."),
    "Intervals": (
        r"95%",
        "Square brackets hold a 95% confidence interval (CI). It allows for rounds that share a "
        "target picture or a game, and for the seeds.",
    ),
}
