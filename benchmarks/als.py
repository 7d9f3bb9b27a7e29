"""A night as a shop would write it around ALS: from the log's files to every shopper's list in Postgres."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
from scipy import sparse

from nightfill.database.connection import connect
from nightfill.database.schema import run_script
from nightfill.home import Home

RANK, ITERATIONS, K = 64, 10, 10


def mllib(home: Home) -> None:
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    from nightfill.spark import session

    counts = (
        session(home).read.csv(str(home.inbox), header=True).groupBy("user_id", "item_id").count().cache()
    )
    users, items = (
        counts.select(column).distinct().withColumn(name, F.row_number().over(Window.orderBy(column))).cache()
        for name, column in (("user", "user_id"), ("item", "item_id"))
    )
    als = ALS(rank=RANK, maxIter=ITERATIONS, implicitPrefs=True, ratingCol="count", seed=0)
    lists = als.fit(counts.join(users, "user_id").join(items, "item_id")).recommendForAllUsers(K)
    rows = lists.select("user", F.posexplode("recommendations.item").alias("place", "item"))
    named = rows.join(users, "user").join(items, "item").select("user_id", F.col("place") + 1, "item_id")
    _publish(home, named.toArrow())


def implicit(home: Home) -> None:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as implicit asks, since it has threads of its own
    as_text = pyarrow.csv.ConvertOptions(column_types={"user_id": pa.string(), "item_id": pa.string()})
    log = ds.dataset(home.inbox, format=ds.CsvFileFormat(convert_options=as_text)).to_table(
        ["user_id", "item_id"]
    )
    users, items = (pc.dictionary_encode(column.combine_chunks()) for column in log.columns)
    counts = sparse.csr_matrix((np.ones(len(log), "f"), (users.indices.to_numpy(), items.indices.to_numpy())))
    als, everyone = (
        AlternatingLeastSquares(RANK, iterations=ITERATIONS, random_state=0),
        np.arange(counts.shape[0]),
    )
    als.fit(counts, show_progress=False)
    best, _ = als.recommend(everyone, counts, K, filter_already_liked_items=False)
    ranks = np.tile(np.arange(1, K + 1), len(everyone))
    named = users.dictionary.take(everyone.repeat(K)), ranks, items.dictionary.take(best.ravel())
    _publish(home, pa.table(named, ["user_id", "rank", "item_id"]))


def _publish(home: Home, lists: pa.Table) -> None:
    pyarrow.csv.write_csv(lists, text := io.BytesIO())
    with connect(home) as connection, connection.begin():
        run_script(connection, "DROP TABLE IF EXISTS public.als")
        run_script(connection, "CREATE TABLE public.als (user_id text, rank int, item_id text)")
        rows = io.BytesIO(text.getvalue())
        connection.connection.cursor().copy_expert("COPY public.als FROM STDIN CSV HEADER", rows)
        run_script(connection, "ALTER TABLE public.als ADD PRIMARY KEY (user_id, rank)")
