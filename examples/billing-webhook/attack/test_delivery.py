from webhook import Webhook


def test_a_replayed_key_is_credited_once() -> None:
    webhook = Webhook()
    for _ in range(2):
        assert webhook.receive("evt_7", b'{"account": "acme", "cents": 900}') == 200
    assert webhook.cents["acme"] == 900


def test_an_empty_payload_is_refused() -> None:
    assert Webhook().receive("evt_8", b"") == 400
