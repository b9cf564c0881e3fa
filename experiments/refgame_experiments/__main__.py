import sys

from refgame_experiments.cli import main

sys.exit(main())
