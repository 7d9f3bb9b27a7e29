"""Run a model over shoppers, a shard at a time: on the executors of a cluster, else on threads."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pyarrow as pa
import torch

from nightfill.home import Home
from nightfill.jobs.ranking.bundles import device, load_bundle
from nightfill.progress import track
from nightfill.settings import Database, Serve

# Enough shards to keep the workers level, and large enough ones that finding their rows costs little.
SHARDS, FEWEST_SHOPPERS, MOST_EVENTS = 64, 500, 120_000
AT_ONCE = {"cpu": 8, "cuda": 2}  # on a GPU, one shard's evidence is counted while another's is weighed

Worker = Callable[[pa.Table], pa.Table]
_workers: dict[str, Worker] = {}


def spread(
    home: Home,
    prepare: Callable[[Home, str | None], Worker],
    version: str | None,
    index: pa.Table,
    label: str,
) -> Iterator[pa.Table]:
    """Give each shard of a ShopperTable's `index` to a worker, which each process prepares once."""
    if not len(index):
        return
    # A range of ids lets a shard skip most of each file.
    index = index.select(["user_id", "part"]).sort_by("user_id")
    size = min(_shoppers_with(home, MOST_EVENTS), max(FEWEST_SHOPPERS, len(index) // SHARDS))
    shards = [index.slice(done, size) for done in range(0, len(index), size)]
    if home.settings.spark.master:
        if version:
            load_bundle(home, version)  # to refuse a broken one here, not on every executor
        # Executors have no use for the secrets.
        settings = home.settings.model_copy(update={"database": Database(), "serve": Serve()})
        work = partial(_work, uuid.uuid4().hex, partial(prepare, replace(home, settings=settings), version))
        yield from _on_executors(home, work, shards, label)
    else:
        yield from _on_threads(prepare(home, version), shards, label, AT_ONCE[device(home).type])


def _shoppers_with(home: Home, events: int) -> int:
    """How many have that many events between them, on average."""
    kept = sum(file.kept for file in home.lake.state().deliveries if not file.is_catalog)
    shoppers: int = home.lake.dataset("histories_index").count_rows()
    return 1 + events * shoppers // (kept or 1)


def _on_threads(work: Worker, shards: list[pa.Table], label: str, most: int) -> Iterator[pa.Table]:
    """A core for each shard is busier than all cores on one, which wait for its steps in Python."""
    cores = torch.get_num_threads()
    threads = min(most, cores, len(shards))
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,))
    pending: deque[Future[pa.Table]] = deque()
    try:
        for shard in track(shards, label):
            pending.append(pool.submit(work, shard))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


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
