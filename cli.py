"""Runs the `l2s` command from a checkout."""

from l2s.cli import main

if __name__ == "__main__":
    main()
