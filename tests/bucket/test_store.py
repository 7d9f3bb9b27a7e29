"""A home's files and locks on a real S3 server, with no Spark."""

import gzip
import json
import pickle
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from io import BytesIO

import obstore
import pyarrow as pa
import pytest
from sqlalchemy import text

from benchmarks.s3_server import KEY, SECRET
from nightfill.database.writer import writing
from nightfill.errors import BucketError, NightfillError, Refused
from nightfill.home import Home
from nightfill.jobs.export.folder import replacing
from nightfill.jobs.intake.inbox import inbox_files
from nightfill.jobs.intake.survey import Survey
from nightfill.jobs.steps import locked
from nightfill.jobs.upkeep import move as moving
from nightfill.jobs.upkeep.repair import damage
from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.row_checks import ReadOptions
from nightfill.setup import create_home
from nightfill.storage.address import parse_address
from nightfill.storage.bucket import objects
from nightfill.storage.bucket.lease import Lease
from nightfill.storage.lake import Lake
from nightfill.storage.store import Store
from tests.support.database import query
from tests.support.homes import HEADER

LOG = f"{HEADER}ann,mug,2024-03-01 10:00\nbob,cup,2024-03-02 10:00\n".encode()
OPTIONS = ReadOptions("UTC", date(2025, 1, 1), b"key")


def append(lake, name):
    lake.append("changed_shoppers", pa.table({"user_id": [name]}))


def names(lake):
    return sorted(lake.dataset("changed_shoppers").to_table()["user_id"].to_pylist())


@pytest.fixture
def stalling(monkeypatch):
    """A lock taken for the purpose `stalling` lasts a second and is not renewed, as if its process paused."""
    make = Lease.__init__

    def made(self, path, holder):
        make(self, path, holder)
        if holder.startswith("stalling"):
            self._seconds, self._keep = 1, lambda: None

    monkeypatch.setattr(Lease, "__init__", made)


def test_a_writer_that_stalls_before_any_request_changes_nothing_once_another_has_taken_over(
    place, stalling, monkeypatch
):
    here, request = threading.local(), objects._request

    def gated(path):
        getattr(here, "before_request", lambda: None)()
        return request(path)

    def race(stall_at):
        store, stalled, woken, sent = Store(place / str(stall_at)), threading.Event(), threading.Event(), []

        def before_request():
            sent.append(None)
            if len(sent) == stall_at:
                stalled.set()
                woken.wait()

        def first():
            with suppress(BucketError), store.lock("lock", "stalling"):
                here.before_request = before_request
                with Lake(store).transaction(grace=False) as lake:
                    lake.drop("changed_shoppers")
                    append(lake, "first")
            stalled.set()

        with Lake(store).transaction() as lake:
            append(lake, "before")
        (writer := threading.Thread(target=first)).start()
        stalled.wait()
        with store.lock("lock", "next"):
            Lake(store).sweep()
            with Lake(store).transaction() as lake:
                found = names(lake)
                append(lake, "next")
                woken.set()
                writer.join()
                assert names(Lake(store).snapshot()) == found
        Lake(store).snapshot().verify(thorough=True)
        assert names(Lake(store).snapshot()) == [*found, "next"]
        return *found, len(sent) >= stall_at

    monkeypatch.setattr(objects, "_request", gated)
    with ThreadPoolExecutor(36) as pool:
        outcomes = set(pool.map(race, range(1, 37)))
    # It stalled before its commit, after it, and not at all: so at each of its requests.
    assert outcomes == {("before", True), ("first", True), ("first", False)}


def test_writers_take_turns_and_one_that_is_slow_keeps_its_own(place, impatient):
    store = Store(place)

    def count(seconds):
        with store.lock("lock", "counting"):
            before = int(store.read("count") or 0)
            time.sleep(seconds)
            assert store.is_locked("lock")
            store.write("count", b"%d" % (before + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, [5, 0, 0, 0, 0, 0]))
    assert store.read("count") == b"6" and not store.is_locked("lock")


@pytest.mark.parametrize("is_ended", [True, False])
def test_a_stalled_publisher_neither_commits_nor_keeps_the_next_out(place, stalling, database_url, is_ended):
    home, claim = create_home(place), text("UPDATE publisher SET path = :path")
    with locked(home, "the first"), writing(home):
        pass

    def take_over():
        with locked(home, "the next"):
            if is_ended:
                with writing(home) as database:
                    database.connection.execute(claim, {"path": "next"})

    with (
        pytest.raises(NightfillError, match="connection was lost" if is_ended else "lost its turn"),
        locked(home, "stalling"),
        writing(home) as database,
        ThreadPoolExecutor(1) as pool,
    ):
        database.connection.execute(claim, {"path": "stalled"})
        pool.submit(take_over).result(60)
    assert query(home, "SELECT path FROM nightfill_data.publisher") == [("next" if is_ended else str(place),)]


def test_a_short_outage_is_waited_out_and_a_long_one_fails_no_delivery(s3, place, monkeypatch):
    home = create_home(place)
    home.store.write("inbox/log.csv", LOG)
    [file] = inbox_files(home)
    s3.stop()
    try:
        monkeypatch.setenv(objects.PATIENCE, "3")
        with pytest.raises(BucketError, match="cannot be reached"):
            list(FileReader(file.location, file.layout, OPTIONS).batches())
    finally:
        (comeback := threading.Timer(0.5, s3.start)).start()
    monkeypatch.delenv(objects.PATIENCE)
    with locked(home, "a step"):
        assert home.store.read("inbox/log.csv") == LOG
    comeback.join()


def test_a_write_whose_answer_is_lost_counts_as_made(place, monkeypatch):
    store, put = Store(place), obstore.put

    def unanswered(*arguments, **options):
        put(*arguments, **options)
        raise obstore.exceptions.GenericError("connection reset")

    monkeypatch.setattr(obstore, "put", unanswered)
    with store.lock("lock"):
        store.write("record", b"made")
    assert store.read("record") == b"made" and not store.is_locked("lock")


def test_an_inbox_in_a_bucket_reads_as_one_on_a_disk(s3, place, home, monkeypatch):
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("in.csv", LOG)
    files = {
        "a b/50% #1.csv.gz": gzip.compress(LOG),
        "a b.csv.zst": pa.compress(LOG, "zstd", asbytes=True),
        "event=view/c.zip": packed.getvalue(),
        "cut.zip": b"PK",
        "empty.csv": b"",
        "_temporary/d.csv": LOG,
        "e.csv.part": LOG,
    }
    monkeypatch.setenv("NIGHTFILL_INPUT__INBOX", str(place))
    monkeypatch.setenv("NIGHTFILL_INPUT__CATALOG_FOLDER", f"{place}-items")
    remote = Home.open(home.root)

    def read(home):
        for name, content in files.items():
            Store(home.inbox).write(name, content)
        Store(home.catalog).write("items.csv", b"item_id,title\nmug,Mug\n")
        for delivery, file in Survey(home, home.lake.snapshot()).unread:
            reader = FileReader(file.location, file.layout, OPTIONS)
            rows = [rows.to_pylist() for rows, _ in reader.batches()]
            yield file.location.name, delivery.digest, file.has_changed(), rows, reader.error

    assert (found := list(read(remote))) == list(read(home))
    assert [bool(rows) for *_, rows, _ in found] == [True, True, False, False, True, True]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: Store(place).write(f"many/{number}.csv", LOG), range(1100)))
    before = s3.requests()
    assert len(inbox_files(remote)) == 1100 + len(found)
    assert s3.requests() - before <= 4  # two pages and the catalogs; the server may count the last put late


def test_a_commit_takes_no_more_requests_in_a_lake_of_many_parts(s3, place):
    def requests(parts):
        store = Store(place / str(parts))
        with Lake(store).transaction() as lake:
            for _ in range(parts):
                append(lake, "old")
        before = s3.requests()
        with store.lock("lock"):
            Lake(store).snapshot().verify()
            with Lake(store).transaction(grace=False) as lake:
                lake.drop("changed_shoppers")
                append(lake, "new")
        return s3.requests() - before

    assert requests(40) <= requests(1) + 2


def test_credentials_reach_no_message_and_no_executor(place, monkeypatch):
    home = create_home(place)
    assert not any(secret.encode() in pickle.dumps((home, home.store)) for secret in (KEY, SECRET))
    monkeypatch.setenv("AWS_SESSION_TOKEN", "dummy-token")
    with pytest.raises(BucketError, match=r"was refused \(\w+\)") as refusal:
        home.store.read("runs.json")
    assert "dummy" not in str(refusal.value)


@pytest.mark.parametrize(
    "address", ["s3://key:hush@shop/a", "az://shop/a?sig=hush", "s3a://hush/a", "s3:///hush"]
)
def test_an_address_with_a_secret_or_an_unknown_scheme_is_refused_unrepeated(address):
    with pytest.raises(Refused) as refusal:
        parse_address(address)
    assert "hush" not in str(refusal.value)


def test_a_lock_that_keeps_nobody_out_is_found(place, tmp_path, monkeypatch):
    stores, put = [Store(place), Store(tmp_path)], obstore.put
    assert all(store.check_locks() for store in stores)
    monkeypatch.setattr(obstore, "put", lambda *arguments, mode: put(*arguments))
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    for store in stores:
        with pytest.raises(NightfillError, match="two runs could write at once"):
            store.check_locks()


def test_an_export_replaces_only_an_export(place):
    store = Store(place)
    for name in ("old.csv", "new.csv"):
        with replacing(place, {"format": "any"}) as draft:
            (draft / name).write_bytes(LOG)
    assert list(store.list("")) == ["export.json", "new.csv"] and store.read("new.csv") == LOG
    assert json.loads(store.read("export.json")) == {"format": "any", "files": ["new.csv"]}
    store.write("mine/notes.txt", b"keep")
    with pytest.raises(NightfillError, match="no export wrote"), replacing(place, {}):
        pass


@pytest.mark.parametrize("cut_at", ["lake/commit.json", "inbox/log.csv", "nightfill.toml"])
def test_a_move_that_was_cut_short_leaves_at_most_one_home_and_can_be_finished(
    place, home, database_url, monkeypatch, cut_at
):
    home, copy = Home.open(home.root), moving._copy_file
    home.store.write("inbox/log.csv", LOG)
    with home.lake.transaction() as lake:
        append(lake, "ann")

    def cut(old, new, name):
        if name == cut_at:
            raise KeyboardInterrupt
        copy(old, new, name)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(moving, "_copy_file", cut)
        moving.move(home, place)
    with pytest.raises(NightfillError, match="has no nightfill"):
        Home.open(place)
    assert moving.move(home, place).left == [home.inbox]
    assert names(Home.open(place).lake.snapshot()) == ["ann"] and not damage(Home.open(place))
    assert not home.store.exists("lake") and home.store.read("inbox/log.csv") == LOG
    with pytest.raises(Refused, match="has moved"):
        Home.open(home.root)
    with pytest.raises(Refused, match="is a home already"):
        moving.move(Home.open(place), create_home(home.root.parent / "other").root)
