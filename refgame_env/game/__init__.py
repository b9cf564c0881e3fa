"""The game itself: rounds, utterances, views, and the state of play."""
