import sys

from e2vid.cli import program

sys.exit(program())
