import sys

from e2vid.cli import main

sys.exit(main())
