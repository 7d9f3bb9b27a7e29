"""A real `nightfill serve` on loopback."""

import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(home, *arguments, **options):
    command = [sys.executable, "-m", "nightfill", "serve", "--home", str(home.root), "--port", "0"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().split()[2]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield client
        finally:
            process.terminate()
