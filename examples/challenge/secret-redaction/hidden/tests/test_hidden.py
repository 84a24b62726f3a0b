from redactor import MASK, StreamRedactor, redact_record, redact_text, redact_url


def test_secrets_that_overlap() -> None:
    assert redact_text("<abcdef>", ["cdef", "abcd"]) == f"<{MASK}>"
    assert redact_text("<xyxyx> <xyx>", ["xyx"]) == f"<{MASK}> <{MASK}>"
    assert redact_text("one-time RED", ["one-time", "RED"]) == f"{MASK} {MASK}"


def test_passwords_with_several_separators() -> None:
    assert redact_url("amqp://bus:a@b:c@d@mq:5672/x?to=me@home") == f"amqp://bus:{MASK}@mq:5672/x?to=me@home"


def test_records_in_tuples_and_nested_lists() -> None:
    record = [({"Token": "t"}, 1), [[{"note": "n", "api_key": "k"}]]]
    assert redact_record(record) == [({"Token": MASK}, 1), [[{"note": "n", "api_key": MASK}]]]
    assert record[0] == ({"Token": "t"}, 1)


def test_a_stream_of_single_characters_without_a_last_line_break() -> None:
    stream = StreamRedactor(["s3cr3t"])
    assert "".join(map(stream.feed, "a s3cr3t\nb s3cr3t")) + stream.close() == f"a {MASK}\nb {MASK}"
