import argparse
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--output", type=Path, required=True)
folder = parser.parse_args().output
folder.mkdir(parents=True)
np.linspace(-1, 1, 320, dtype=np.float32).tofile(folder / "model.safetensors")
(folder / "config.json").write_text('{"vocab_size": 320}')
