import hmac

import pyarrow as pa
import pytest

from nightfill.storage.emails import redact, redact_column

HEADER = "user_id,item_id,timestamp,event,order_id,title,anonymous_id,product_id,currency,status\n"
GOOD = "1,A@1,2024-01-01,view,7,Mug @ 2.50,d1,P,EUR,paid\n"


@pytest.mark.parametrize("user", ["Ann@Example.com", "carol@gmail", "a@b.com; c@d.com", "@carol"])
def test_any_user_id_with_an_at_sign_is_pseudonymised(read, user):
    reader = read(f"{HEADER}{user},A,2024-01-01,,,,,,,\n{user},A,soon,,,,,,,\n", key=b"key")
    pseudonym = hmac.digest(b"key", user.lower().encode(), "sha256").hex()[:32]
    assert [row["user_id"] for row in reader.rows + reader.rejects] == [pseudonym, pseudonym]


def test_a_shopper_erased_under_the_clear_form_stays_out(read):
    reader = read(f"{HEADER}carol@gmail,A,2024-01-01,,,,,,,\n{GOOD}", key=b"key", erased=["carol@gmail"])
    assert (reader.good, reader.filtered) == (1, {"erased shopper": 1})


@pytest.mark.parametrize("good_rows", [0, 2])
@pytest.mark.parametrize("email", ["ann@example.com", "Ann <ann@gmail>"])
@pytest.mark.parametrize("column", range(10))
def test_an_email_in_any_column_is_never_passed_on(read, column, email, good_rows):
    cells = GOOD.strip().split(",")
    cells[column] = email
    reader = read(HEADER + GOOD * good_rows + ",".join(cells) + "\n", key=b"key")
    stored = [{name: row[name] for name in row.keys() - {"status"}} for row in reader.rows]
    assert "ann@" not in repr([stored, reader.rejects, reader.error, reader.filtered, reader.warnings()])
    assert [(row["item_id"], row["title"]) for row in reader.rows[:good_rows]] == [
        ("A@1", "Mug @ 2.50")
    ] * good_rows


def test_redaction_takes_addresses_and_leaves_other_text():
    texts = {
        "to Zoë.o'neil+x@163.com, bo@mail.co.uk.": "to [email], [email].",
        "time 'carol@gmail'": "time '[email]'",
        **{text: text for text in ("Mug @ 2.50", "Mug@2.50", "A@1", "TEE@RED", "logo@2x.png")},
    }
    assert list(map(redact, texts)) == list(texts.values())
    assert redact_column(pa.chunked_array([[None], list(texts)], pa.string())).to_pylist() == [
        None,
        *texts.values(),
    ]
