"""Time everything that users call, each part in a process of its own. Run it on an idle machine."""

import argparse
from pathlib import Path

from processes import run_python

PARTS = {
    "commands": ["commands.py --dataset=shapes", "commands.py --dataset=photobook"],
    "features": ["features.py", "game_length.py", "chat_throughput.py", "folder_scale.py"],
    "paper": ["paper_sizes.py --precision=float32", "paper_sizes.py --precision=bfloat16"],
    "speakers": ["speakers.py --dataset=shapes", "speakers.py --dataset=photobook"],
    "environments": ["environments.py --dataset=shapes", "environments.py --dataset=photobook"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    for part in parser.parse_args().only:
        for command in PARTS[part]:
            script, *arguments = command.split()
            cost = run_python(Path(__file__).with_name(script), *arguments)
            print(f"# {command}\n\n{cost.out}\nPeak memory: {cost.gigabytes:.1f} GB\n", flush=True)
