from pathlib import Path

ROOT = Path(__file__).parents[2]
COMPAT = ROOT / "tests" / "compat"
MODEL_FILES = COMPAT / "model_files"
