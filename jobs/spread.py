"""Run a model over shoppers, a shard at a time: on the executors of a cluster, else in this process."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from nightfill.home import Home
from nightfill.progress import track
from nightfill.settings import Database

SHARD = 2000

Worker = Callable[[pa.Array], pa.Table]
_workers: dict[str, Worker] = {}


def spread(
    home: Home, prepare: Callable[[Home], Worker], user_ids: pa.Array, label: str
) -> Iterator[pa.Table]:
    """Each process calls `prepare` once. Shards are the same wherever they run, and so are the results."""
    user_ids = user_ids.sort()
    shards = [user_ids[done : done + SHARD].to_pylist() for done in range(0, len(user_ids), SHARD)]
    # Executors have no use for the database's password.
    home = replace(home, settings=home.settings.model_copy(update={"database": Database()}))
    work = partial(_work, uuid.uuid4().hex, partial(prepare, home))
    if shards and home.settings.spark.master:
        from nightfill.spark import session

        results = session(home).sparkContext.parallelize(shards, len(shards)).map(work).persist()
        results.count()  # all at once; the iterator alone would run one shard at a time
        yield from results.toLocalIterator()
        results.unpersist()
    else:
        yield from map(work, track(shards, label))
        _workers.clear()


def _work(job: str, prepare: Callable[[], Worker], shard: list[str]) -> pa.Table:
    if job not in _workers:
        _workers.clear()
        _workers[job] = prepare()
    return _workers[job](pa.array(shard, pa.string()))
