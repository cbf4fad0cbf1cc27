"""Runs one command, which is killed at its Nth sync or rename.

Usage: killer.py N ARGUMENT...
"""

import os
import signal
import sys

from faults import at_each_write

from ssal_cli.cli.app import main


def kill(number):
    if number == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)


with at_each_write(kill):
    main(sys.argv[2:])
