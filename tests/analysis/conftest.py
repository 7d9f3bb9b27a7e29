"""A tiny published shop, written by hand so that neither Spark nor a training is needed."""

from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pytest

from nightfill.database.cluster import Cluster
from nightfill.database.writer import writing
from nightfill.home import SETTINGS_FILE, Home
from nightfill.jobs.monitoring.vitals import record_vitals
from nightfill.setup import create_home
from nightfill.storage.night import Night
from nightfill.storage.registry import Evaluation, Training
from nightfill.storage.runs import Run
from nightfill.storage.schemas import ENRICHED
from tests.support.database import administer

NIGHT = date(2024, 3, 31)
HOSTILE = '=1+1 <script>document.title="run"</script><img src=x> $\\bad{$ \x1b[2J 茶' + "w" * 200
# Each shopper's visits as days before the night, and what fills their gaps. A fourth gap gets tea.
VISITS = {"ann": ([30, 28, 26, 24, 22], "jam", 0.5), "<b>bob": ([10, 0], "odd", 0.25), "7": ([0], None, None)}


def noon(days_before):
    return datetime.combine(NIGHT - timedelta(days=days_before), time(12), UTC)


def history(user, visits, fill, confidence):
    rows, previous = [], None
    for number, instant in enumerate(map(noon, visits)):
        day, gap = instant.date(), {"chance_elsewhere": previous and 0.5}
        if previous:
            guess = {"item_id": fill, "origin": "inferred", "fill_rank": 1, "confidence": confidence}
            guess |= {"item_id": "tea", "bought_here": True} if number == 4 else {"bought_here": False}
            rows.append(guess | gap | {"gap_start": previous, "gap_end": day})
        seen = {"item_id": "tea", "origin": "observed", "event": "purchase", "occurred_at": instant}
        seen |= (
            {"quantity": 2, "price": 3, "currency": "EUR"}
            if user == "ann"
            else {"price": 900, "currency": "JPY"}
        )
        rows.append(seen | gap | {"day": day, "session_events": 1, "previous_day": previous})
        previous = day
    return [row | {"user_id": user, "position": position} for position, row in enumerate(rows, 1)]


def tables():
    item = {"available": True, "suggestible": True, "in_catalog": True, "price": None, "currency": None}
    listed = {"rank": 1, "item_id": "jam", "source": "model", "reason": "it is liked", "day": NIGHT}
    listed |= {"list": "for_you", "reason_code": "also_bought", "due_on": None}
    anns = [{"list": "buy_again", "item_id": "tea", "due_on": NIGHT + timedelta(days=3)}]
    anns += [{"list": "new_for_you", "item_id": "odd"}, {"list": "new_for_you", "rank": 2}]
    file = {"status": "loaded", "duplicate": 0, "filtered": 3, "is_catalog": False}
    file |= {"filtered_by_reason": '{"guest": 3}'}
    week = {"list_day": NIGHT, "purchases": 10, "listed_purchases": 8}
    return {
        "night": [{"day": NIGHT, "timezone": "UTC", "share_elsewhere": 0.3}],
        "items": [
            item | {"item_id": "tea", "title": "Green tea", "category": "drinks"},
            item | {"item_id": "jam", "title": "Plum jam", "category": "food", "price": 4, "currency": "EUR"},
            item | {"item_id": "odd", "title": HOSTILE, "category": HOSTILE},
        ],
        "recommendations": [listed | {"user_id": user} for user in VISITS]
        + [listed | {"user_id": "ann"} | row for row in anns],
        "item_lists": [
            {"list": "similar", "product_id": "tea", "rank": 1, "related_item_id": "odd", "score": 1}
        ],
        "files": [
            file
            | {"file_id": name, "path": name, "rows_read": kept + 3 + rejected, "kept": kept}
            | {"rejected": rejected, "last_day": at.date(), "ingested_at": at}
            for name, kept, rejected, at in [("old.csv", 6, 0, noon(10)), ("new.csv", 2, 1, noon(0))]
        ],
        "rejected_rows": [{"file_id": "new.csv", "reason": "no item"}],
        "list_hits": [
            week | {"day": noon(days).date(), "hits": hits} for days, hits in [(7, 8), (6, 1), (0, 3)]
        ],
        "runs": [run.model_dump() for run in publishes()],
    }


def publishes():
    done = {"step": "publish", "status": "succeeded"}
    return [
        Run(run_id=str(at), day=at.date(), started_at=at, finished_at=at, **done) for at in map(noon, (1, 0))
    ]


@pytest.fixture(scope="session")
def publish_shop(server, tmp_path_factory):
    def publish(name, fills=True):
        administer(server, f"CREATE DATABASE {name}")
        url = Cluster(server.root).url().replace("@/nightfill?", f"@/{name}?")
        root = create_home(tmp_path_factory.mktemp(name)).root
        (root / SETTINGS_FILE).write_text(f'database.url = "{url}"\n')
        home = Home.open(root)
        rows = [row for user, facts in VISITS.items() for row in history(user, *facts)]
        rows = [row for row in rows if fills or row["origin"] == "observed"]
        with writing(home) as database:
            database.copy("history", pa.Table.from_pylist(rows, ENRICHED).to_batches())
            for table, records in tables().items():
                database.replace(table, pa.Table.from_pylist(records))
        with home.lake.transaction() as lake:
            lake.commit.night = Night(day=NIGHT)
        record_vitals(home, lake)
        return home

    return publish


@pytest.fixture(scope="session")
def shop(publish_shop):
    return publish_shop("analysis")


@pytest.fixture(scope="session")
def training():
    """Makes a training whose systems have these scores, each give or take 0.02."""

    def make(version="v1", **scores):
        scores = {"candidate": 0.3, "sasrec": 0.2, "trending": 0.1, "enrichment_lift": 0.0} | scores
        rows = [("replay", system, "ndcg@10", value) for system, value in scores.items()]
        rows += [
            ("calibration", f"tenth {n}", m, n / 20) for n in range(1, 11) for m in ("confidence", "right")
        ]
        shared = {"queries": 50, "period_start": NIGHT, "period_end": NIGHT}
        evaluations = [
            Evaluation(protocol=p, system=s, metric=m, value=v, low=v - 0.02, high=v + 0.02, **shared)
            for p, s, m, v in rows
        ]
        facts = {"status": "promoted", "reason": "Because.", "recipe": "default", "trained_through": NIGHT}
        return Training(version=version, trained_at=noon(0), evaluations=evaluations, **facts)

    return make
