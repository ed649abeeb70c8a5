"""`python -m automl_gym`, which is also how torchrun starts it."""

import sys

from automl_gym.cli import main

if __name__ == "__main__":
    sys.exit(main())
