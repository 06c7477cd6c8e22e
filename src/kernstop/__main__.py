import sys

from kernstop.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
