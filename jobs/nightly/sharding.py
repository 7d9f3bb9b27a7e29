"""Run a model over shoppers, a shard at a time: on the executors of a cluster, else on threads."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import torch

from nightfill.home import Home
from nightfill.jobs.bundles import device, load_bundle
from nightfill.progress import track
from nightfill.storage.shopper_table import shards, shoppers_with
from nightfill.storage.snapshot import Snapshot
from nightfill.storage.store import Store

# Enough shards to keep the workers level, and large enough ones that finding their rows costs little.
SHARDS, FEWEST_SHOPPERS, MOST_EVENTS = 64, 500, 120_000
ON_A_CPU, ON_A_GPU = 8, 2  # shards at once: one's features are counted while the GPU scores another's
PACKED = pa.ipc.IpcWriteOptions(compression="lz4")

Worker = Callable[[pa.Table], pa.Table]
_workers: dict[str, Worker] = {}


def map_shards(
    home: Home, lake: Snapshot, prepare: Callable[[Home, Snapshot], Worker], index: pa.Table, label: str
) -> Iterator[pa.Table]:
    """Give each shard of an index of shoppers to a worker, which each process prepares once."""
    if not len(index):
        return
    size = min(shoppers_with(lake, MOST_EVENTS), max(FEWEST_SHOPPERS, len(index) // SHARDS))
    pieces, pinned = shards(index, size), Snapshot(lake.store, lake.commit.model_copy(deep=True))
    if home.settings.spark.master:
        if lake.night.bundle:
            load_bundle(home, lake.night.bundle)  # to refuse a broken one here, not on every executor
        from nightfill.spark import without_secrets

        work = partial(_work, uuid.uuid4().hex, partial(prepare, without_secrets(home), pinned))
        yield from _on_executors(home, work, pieces, label)
    else:
        yield from _on_threads(
            prepare(home, pinned), pieces, label, ON_A_CPU if device(home).type == "cpu" else ON_A_GPU
        )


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
    """Shards and results go through the home, since a driver has no room for them all."""
    from nightfill.spark import run_tasks, session

    spark, store = session(home), home.store
    with store.scratch() as folder:
        for number, shard in enumerate(shards):
            _write(store, f"{folder}/{number}.arrow", shard)
        results = run_tasks(spark, partial(_task, work, store, folder), len(shards))
        yield from (_read(store, name) for name in track(results, label))


def _task(work: Worker, store: Store, folder: str, number: int) -> str:
    name = f"{folder}/{uuid.uuid4().hex}.arrow"  # a task that is tried again starts anew
    _write(store, name, work(_read(store, f"{folder}/{number}.arrow")))
    return name


def _write(store: Store, name: str, rows: pa.Table) -> None:
    with store.writing(name) as file, pa.ipc.new_stream(file, rows.schema, options=PACKED) as stream:
        stream.write_table(rows)


def _read(store: Store, name: str) -> pa.Table:
    return pa.ipc.open_stream(store.read(name)).read_all()


def _work(job: str, prepare: Callable[[], Worker], shard: pa.Table) -> pa.Table:
    if job not in _workers:
        _workers.clear()
        _workers[job] = prepare()
    return _workers[job](shard)
