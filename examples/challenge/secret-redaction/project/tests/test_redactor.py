from redactor import MASK, StreamRedactor, redact_record, redact_text, redact_url


def test_a_known_secret_is_masked() -> None:
    assert redact_text("key hunter2 sent", ["hunter2", ""]) == f"key {MASK} sent"


def test_a_secret_that_extends_another_leaves_no_tail() -> None:
    assert redact_text("using sk-live-9931.", ["sk-live", "sk-live-9931"]) == f"using {MASK}."


def test_a_url_without_a_password_is_unchanged() -> None:
    assert redact_url("https://example.com:8443/to/ann@example.com") == "https://example.com:8443/to/ann@example.com"


def test_a_password_with_an_at_sign_is_masked_whole() -> None:
    assert redact_url("postgres://app:p@ss@db/orders") == f"postgres://app:{MASK}@db/orders"


def test_sensitive_keys_are_found_in_any_case() -> None:
    assert redact_record({"headers": {"X-Api-Key": "k", "Host": "h"}}) == {"headers": {"X-Api-Key": MASK, "Host": "h"}}


def test_records_inside_a_list_are_redacted() -> None:
    assert redact_record({"users": [{"password": "pw"}]}) == {"users": [{"password": MASK}]}


def test_a_secret_split_between_pieces_is_masked() -> None:
    stream = StreamRedactor(["hunter2"])
    assert stream.feed("key hun") + stream.feed("ter2 sent\n") + stream.close() == f"key {MASK} sent\n"
