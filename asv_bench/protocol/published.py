"""Scores that others have published. None of them was measured here."""

# The least and the greatest final score over the libraries in torchtsetlin's comparison.
SCORES: dict[str, tuple[float, float]] = {
    "B1": (1.0, 1.0),
    "B2": (0.986, 1.0),
    "B3": (0.973, 0.975),
    "B4": (0.979, 0.982),
    "B5": (0.981, 0.982),
    "B7": (0.989, 0.991),
    "B8": (0.884, 0.901),
    "B9": (0.883, 0.884),
    "B10": (0.612, 0.622),
}
