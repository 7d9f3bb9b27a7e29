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


def test_what_a_storefront_needs(read_catalog):
    def shown(content):
        names = ("product_id", "price", "brand", "url", "image_url")
        return [tuple(row[name] for name in names) for row in read_catalog(content)]

    native = "item_id,product_id,price,brand,url,image_url\nA,P,$4.50,Acme,/a,/a@2x.png\nB,,,,,\n"
    assert shown(native) == [("P", 4.5, "Acme", "/a", "/a@2x.png"), (None,) * 5]
    shopify = (
        "Handle,Title,Vendor,Variant SKU,Variant Price,Image Src\ncoat,Coat,Acme,S,80,a.jpg\ncoat,,,M,90,\n"
    )
    assert shown(shopify) == [("coat", price, "Acme", None, "a.jpg") for price in (80, 90)]
    woocommerce = (
        'SKU,Name,In stock?,Sale price,Regular price,Images,Parent\nS,Tee,1,8,9,"a.jpg, b.jpg",tee\n'
    )
    assert shown(woocommerce) == [("tee", 8, None, None, "a.jpg")]
    merchant = (
        "id,item_group_id,title,availability,price,link,image_link\nS,tee,Tee,in_stock,9.00 USD,/t,t.jpg\n"
    )
    assert shown(merchant) == [("tee", 9, None, "/t", "t.jpg")]


def test_full_does_not_change_how_a_file_is_read():
    full, plain = Input(catalog={"full": True}).catalog_layout(), Input().catalog_layout()
    assert (full.full, plain.full, full.fingerprint()) == (True, None, plain.fingerprint())
