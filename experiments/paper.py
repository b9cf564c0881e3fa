"""Figures reported by Takmaz et al. 2023, to print beside ours."""

# IND and OOD, each as mean and standard deviation: Table 3, and section 5.2 for `human`.
ACCURACY: dict[str, dict[str, tuple[float, float | None]]] = {
    "human": {"ind": (83.08, None), "ood": (19.05, None)},
    "baseline": {"ind": (52.30, 1.10), "ood": (19.06, 0.47)},
    "self-aware": {"ind": (65.09, 1.98), "ood": (19.11, 1.12)},
    "audience-aware": {"ind": (71.77, 2.16), "ood": (26.74, 1.48)},
}
