"""The formats in which a query's rows are written."""

from typing import Literal

Format = Literal["csv", "spreadsheet", "json", "parquet"]
ENDINGS: dict[str, Format] = {".csv": "spreadsheet", ".json": "json", ".parquet": "parquet"}
