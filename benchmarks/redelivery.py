"""How large a lake grows when a shop exports its whole history every day.

Thirty nights of Online Retail, each with a file of all the days so far, against the last file alone.

Run: python -m benchmarks.redelivery DATA
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.homes import scratch
from nightfill.home import Home
from nightfill.jobs.nightly.night import nightly
from nightfill.setup import create_home

LAST_DAY, NIGHTS = date(2011, 12, 9), 30


def night(home: Home, log: pa.Table, day: date) -> int:
    """Returns the bytes that the lake then takes on the disk, with its replaced parts."""
    so_far = log.filter(pc.field("InvoiceDate") < str(day + timedelta(days=1)))
    pyarrow.csv.write_csv(so_far, file := home.inbox / f"{day}.csv")
    nightly(home, day)
    file.unlink()
    return sum(file.stat().st_size for file in home.root.glob("lake/**/*") if file.is_file())


def main(data: Path) -> None:
    as_text = pyarrow.csv.ConvertOptions(column_types={"InvoiceDate": pa.string(), "CustomerID": pa.string()})
    log = pyarrow.csv.read_csv(data / "online_retail.csv.gz", convert_options=as_text)
    with scratch() as folder:
        daily, once = (create_home(folder / name, "online-retail") for name in ("daily", "once"))
        sizes = [night(daily, log, LAST_DAY - timedelta(back)) for back in reversed(range(NIGHTS))]
        alone = night(once, log, LAST_DAY)
    print(f"The last export alone: {alone / 1e6:.1f} MB. After each night, as a multiple of that:")
    print(" ".join(f"{size / alone:.2f}" for size in sizes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
