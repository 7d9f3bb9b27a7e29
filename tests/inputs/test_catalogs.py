from datetime import date

import pytest

from nightfill.layouts.file_reader import FileReader
from nightfill.layouts.input import Input
from nightfill.layouts.row_checks import ReadOptions

SHOPIFY = """\
Handle,Title,Type,Published,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Status
coat,Coat,Coats,true,coat-S,shopify,3,deny,active
coat,,,,coat-M,shopify,0,deny,
coat,,,,coat-L,shopify,-1,continue,
coat,,,,'0012,,0,deny,
coat,,,,,,,,
hat,Hat,Hats,true,hat-S,,0,deny,draft
hat,,,,hat-M,,0,deny,
"""  # noqa: E501
WOOCOMMERCE = """\
ID,Type,SKU,Name,Published,In stock?,Categories,Parent
1,variable,,Tee,1,1,Shirts,
2,variation,tee-red,Tee - Red,1,0,,id:1
3,simple,pot,Pot,-1,1,Kitchen,
4,simple,jar,Jar,1,backorder,Kitchen,
"""
FEED = """\
<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
<item><g:id>mug</g:id><title>Mug</title><g:availability>preorder</g:availability></item>
<item><g:id>tea</g:id><title>Tea</title><g:availability>out_of_stock</g:availability></item>
</channel></rss>
"""


@pytest.fixture
def read_catalog(tmp_path):
    def read(content, name="items.csv", **settings):
        (tmp_path / name).write_text(content)
        layout = Input(catalog=settings).catalog_layout()
        reader = FileReader(tmp_path / name, layout, ReadOptions("UTC", date(2025, 6, 1), None))
        rows = [row for good, _ in reader.batches() for row in good.to_pylist()]
        assert (reader.error, reader.warnings()) == (None, [])
        return rows

    return read


def stock(rows):
    return {row["item_id"]: (row["title"], row["category"], row["available"]) for row in rows}


def test_shopify(read_catalog):
    assert stock(read_catalog(SHOPIFY)) == {
        **{item: ("Coat", "Coats", item != "coat-M") for item in ("coat-S", "coat-M", "coat-L", "0012")},
        **dict.fromkeys(["hat-S", "hat-M"], ("Hat", "Hats", False)),
    }


def test_woocommerce(read_catalog):
    assert stock(read_catalog(WOOCOMMERCE)) == {
        "1": ("Tee", "Shirts", True),
        "tee-red": ("Tee - Red", "Shirts", False),
        "pot": ("Pot", "Kitchen", False),
        "jar": ("Jar", "Kitchen", True),
    }
    assert list(stock(read_catalog(WOOCOMMERCE, item_id="ID"))) == ["1", "2", "3", "4"]


def test_google_merchant(read_catalog):
    table = "id\ttitle\tavailability\nmug\tMug\tin_stock\ntea\tTea\tout of stock\n"
    expected = {"mug": ("Mug", None, True), "tea": ("Tea", None, False)}
    assert stock(read_catalog(table, "feed.tsv")) == stock(read_catalog(FEED, "feed.xml")) == expected


@pytest.mark.parametrize("column", ["available", "Stock status", "stock"])
def test_stock_as_platforms_write_it(read_catalog, column):
    forms = {
        **dict.fromkeys(["Yes", "12", "instock", "https://schema.org/InStock", "onbackorder"], True),
        **dict.fromkeys(["false", "0", "-2", "Sold out", "outofstock", "discontinued"], False),
        "": None,
    }
    rows = read_catalog(f"item_id,{column}\n" + "".join(f"A,{form}\n" for form in forms))
    assert [row["available"] for row in rows] == list(forms.values())
