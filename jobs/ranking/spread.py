"""Run a model over shoppers, a shard at a time: on the executors of a cluster, else in this process."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from nightfill.home import Home
from nightfill.progress import track
from nightfill.settings import Database, Serve

SHARD = 2000

Worker = Callable[[pa.Table], pa.Table]
_workers: dict[str, Worker] = {}


def spread(home: Home, prepare: Callable[[Home], Worker], index: pa.Table, label: str) -> Iterator[pa.Table]:
    """Give each shard of a ShopperTable's `index` to a worker, which each process prepares once."""
    # A range of ids lets a shard skip most of each file.
    index = index.select(["user_id", "part"]).sort_by("user_id")
    shards = [index.slice(done, SHARD) for done in range(0, len(index), SHARD)]
    # Executors have no use for the secrets.
    home = replace(home, settings=home.settings.model_copy(update={"database": Database(), "serve": Serve()}))
    work = partial(_work, uuid.uuid4().hex, partial(prepare, home))
    if shards and home.settings.spark.master:
        yield from _on_executors(home, work, shards, label)
    else:
        yield from map(work, track(shards, label))
        _workers.clear()


def _on_executors(home: Home, work: Worker, shards: list[pa.Table], label: str) -> Iterator[pa.Table]:
    from pyspark import StorageLevel

    from nightfill.spark import session

    # A slice would be pickled with the whole table behind it.
    copies = [shard.take(pa.arange(0, len(shard))) for shard in shards]
    spark = session(home).sparkContext
    spark.setJobDescription(label)
    results = spark.parallelize(copies, len(copies)).map(work).persist(StorageLevel.DISK_ONLY)
    results.count()  # all at once; the iterator alone would run one shard at a time
    yield from results.toLocalIterator()
    results.unpersist()


def _work(job: str, prepare: Callable[[], Worker], shard: pa.Table) -> pa.Table:
    if job not in _workers:
        _workers.clear()
        _workers[job] = prepare()
    return _workers[job](shard)
