"""Delivering files, and reading what the lake made of them."""

from datetime import date

from nightfill.storage.shopper_table import ShopperTable

HEADER = "user_id,item_id,timestamp\n"
END = date(2024, 12, 31)


def deliver(folder, name, *rows, header=HEADER):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(header + "".join(f"{row}\n" for row in rows))


def histories(home):
    return (
        ShopperTable(home.lake, "histories")
        .read()
        .sort_by([("user_id", "ascending"), ("position", "ascending")])
        .to_pylist()
    )


def items_of(home):
    return [(row["user_id"], row["item_id"]) for row in histories(home)]


def revisions(home):
    return {
        row["user_id"]: row["revision"] for row in ShopperTable(home.lake, "histories").index().to_pylist()
    }


def counts(deliveries):
    return {d.path: (d.status, d.rows_read, d.kept, d.duplicate, d.filtered, d.rejected) for d in deliveries}
