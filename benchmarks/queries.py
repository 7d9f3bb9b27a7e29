"""Time the example queries, `show` and `report` on a published home: python -m benchmarks.queries HOME"""

import subprocess
import sys
import time

from nightfill.database.schema import SQL


def run(*arguments: str) -> tuple[float, str]:
    """The seconds that the command takes from start to exit, and what it prints."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "nightfill", "--home", sys.argv[1], *arguments]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def main() -> None:
    _, busiest = run("sql", "SELECT user_id FROM shoppers ORDER BY events DESC LIMIT 1")
    queries = sorted((SQL / "queries").iterdir(), key=lambda file: file.name)
    commands = {file.name: ["sql", "--", file.read_text()] for file in queries}
    commands |= {"show (the longest history)": ["show", busiest.splitlines()[1]], "report": ["report"]}
    for name, arguments in commands.items():
        seconds, output = run(*arguments)
        print(f"{name:<36}{seconds:5.2f} s {len(output.splitlines()):>7,} lines")


if __name__ == "__main__":
    main()
