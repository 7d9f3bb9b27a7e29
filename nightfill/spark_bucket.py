"""Parquet in a bucket as DataFrames. The executors' Python reads and writes it, with no Hadoop connector."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import batched, chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from nightfill.errors import NightfillError
from nightfill.storage.address import Address, BucketPath, parse_address
from nightfill.storage.bucket import objects
from nightfill.storage.snapshot import PARQUET
from nightfill.storage.store import Store
from nightfill.storage.transaction import PARQUET_OPTIONS

BYTES_PER_TASK = 8 * 2**20  # about half a million events
BATCHES_PER_GROUP = 5  # of Spark's 10,000 rows, so that a shard of shoppers reads little else
TASK = "task"

type Batches = Iterator[pa.RecordBatch]


def require_extra(root: Address) -> None:
    if isinstance(root, BucketPath) and not find_spec("pandas"):
        raise NightfillError("A home in a bucket needs the extra `bucket`, or `pip install 'pandas<3'`.")


def read(
    spark: SparkSession, files: Sequence[str], schema: pa.Schema, where: pc.Expression | None
) -> DataFrame:
    """A large file is cut into pieces by its row groups, and small ones share a task."""
    store = Store(_in_bucket(files[0]).bucket)
    sizes = [info.size or 0 for info in store.infos([_in_bucket(file).key for file in files])]
    pieces = [
        (file, piece, count)
        for file, size in zip(files, sizes, strict=True)
        for count in [1 + size // BYTES_PER_TASK]
        for piece in range(count)
    ]
    tasks = 1 + sum(sizes) // BYTES_PER_TASK

    def rows(batches: Batches) -> Batches:
        for task in chain.from_iterable(batch[0].to_pylist() for batch in batches):
            for file, piece, count in pieces[task::tasks]:
                whole = PARQUET.make_fragment(file, store.filesystem)
                groups = whole.subset(row_group_ids=list(range(piece, whole.num_row_groups, count)))
                yield from groups.to_batches(schema, filter=where)

    return spark.range(tasks, numPartitions=tasks).mapInArrow(rows, from_arrow_schema(schema))


def write(rows: DataFrame, folder: BucketPath) -> None:
    """A file for each partition. If Spark runs a task twice, the first to finish counts."""

    def written(batches: Batches) -> Batches:
        if first := next(filter(len, batches), None):
            path = folder / f"{first[TASK][0]}.parquet"
            schema, content = first.drop_columns(TASK).schema, pa.BufferOutputStream()
            with pq.ParquetWriter(content, schema, **PARQUET_OPTIONS) as file:
                for group in batched(chain([first], batches), BATCHES_PER_GROUP, strict=False):
                    file.write_table(pa.Table.from_batches(group).drop_columns(TASK))
            with suppress(objects.Changed):
                objects.swap(path, content.getvalue().to_pybytes(), None)
        yield from ()

    rows.withColumn(TASK, F.spark_partition_id()).mapInArrow(written, "nothing int").collect()


def _in_bucket(file: str) -> BucketPath:
    path = parse_address(file)
    assert isinstance(path, BucketPath)
    return path
