"""Figures reported by Takmaz et al. 2023, to print beside ours. Most are percentages."""

from refgame_experiments.config import Benchmark

Reported = dict[str, dict[str, float]]
"""By row and column."""


def applies_to(run: Benchmark) -> bool:
    """Whether a run plays the paper's game, so that its figures can be set beside the paper's."""
    return (run.dataset, run.split, run.listener) == ("photobook", "test_seen", "domain")


def _grid(columns: tuple[str, ...], **rows: tuple[float, ...]) -> Reported:
    return {name: dict(zip(columns, row, strict=True)) for name, row in rows.items()}


# IND and OOD, each as mean and standard deviation: Table 3, and section 5.2 for `human`.
ACCURACY: dict[str, dict[str, tuple[float, float | None]]] = {
    "human": {"ind": (83.08, None), "ood": (19.05, None)},
    "baseline": {"ind": (52.30, 1.10), "ood": (19.06, 0.47)},
    "self-aware": {"ind": (65.09, 1.98), "ood": (19.11, 1.12)},
    "audience-aware": {"ind": (71.77, 2.16), "ood": (26.74, 1.48)},
}

TABLE_5 = {
    "BLEU-1": 40.06,
    "BLEU-2": 23.81,
    "BLEU-3": 14.09,
    "BLEU-4": 8.46,
    "ROUGE-L": 32.92,
    "CIDEr": 44.07,
}
BERTSCORE = {"Precision": 57.9, "Recall": 58.91, "F1": 57.7}
BERTSCORE_MODEL = "google-bert/bert-base-uncased"  # named by the authors' code, not by the paper

TABLE_6 = _grid(
    ("IND Accuracy", "IND MRR", "OOD Accuracy", "OOD MRR"),
    appliances=(84.12, 90.27, 20.28, 44.07),
    food=(85.40, 91.20, 17.72, 42.42),
    indoor=(82.94, 89.32, 19.14, 43.46),
    outdoor=(83.96, 90.01, 19.64, 43.52),
    vehicles=(78.99, 86.81, 18.46, 42.36),
)

TABLE_7 = _grid(
    ("appliances", "food", "indoor", "outdoor", "vehicles"),
    appliances=(57.61, 20.10, 19.92, 21.27, 15.98),
    food=(19.11, 54.29, 18.60, 18.85, 18.85),
    indoor=(22.71, 19.65, 53.62, 20.82, 16.77),
    outdoor=(15.08, 21.46, 19.62, 52.93, 17.69),
    vehicles=(16.36, 16.17, 17.41, 20.13, 43.08),
)

TABLE_8 = _grid(
    ("Avg", "Pos", "Neg"),
    general=(69.97, 85.15, 54.73),
    IND=(78.20, 88.09, 67.36),
    OOD=(72.78, 73.67, 72.58),
)

TABLE_9 = _grid(
    ("OOD Human", "OOD Baseline", "OOD Adapted", "IND Human", "IND Baseline", "IND Adapted"),
    appliances=(20.21, 19.30, 27.74, 84.21, 57.21, 74.28),
    indoor=(18.50, 19.53, 28.34, 83.22, 52.94, 69.62),
    food=(17.06, 18.31, 26.26, 85.61, 55.54, 78.15),
    outdoor=(18.89, 18.54, 26.21, 84.38, 52.83, 73.04),
    vehicles=(18.25, 17.35, 25.16, 78.67, 42.09, 63.75),
)

# By the round's domain. The paper names no listener, but only food is understood.
TABLE_13_LISTENER = "food"
TABLE_13 = _grid(
    ("Human", "Baseline", "Adapted"),
    appliances=(16.85, 20.04, 38.89),
    food=(85.57, 55.26, 91.74),
    indoor=(18.69, 18.47, 39.49),
    outdoor=(19.03, 18.33, 37.96),
    vehicles=(13.75, 16.63, 35.43),
)

PROBES = (
    "The paper: at step 0, 100 for the image's domain and 13 to 16 for the listener's (it puts "
    "chance at 17), which is almost perfect after 3 steps."
)

# Section 7.3: t for adapted utterances that succeed against those that fail.
SUCCESS_T = {"age": -28.88, "image_words": -28.76, "listener_words": 5.88}

# Appendix A.4: Pearson's r between accuracy and each setting.
GRID_R = {"rate": 0.71, "steps": 0.66}
