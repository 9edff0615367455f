"""All the speed benchmarks for the CPU in turn, which takes about half an hour on two cores.

pip install psutil && pip install --no-deps semilearn==0.3.2
python benchmarks/speed.py DATA_FOLDER [PART ...]
"""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = ("step", "usb", "advent", "view", "command")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data")
parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
args = parser.parse_args()

for part in args.parts:  # A process each, so that none inherits another's threads or memory.
    print(f"\n## {part}_speed.py\n", flush=True)
    script = Path(__file__).with_name(f"{part}_speed.py")
    subprocess.run([sys.executable, script, args.data], check=True)
