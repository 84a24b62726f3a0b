from webhook import Webhook


def test_payments_add_up() -> None:
    webhook = Webhook()
    assert webhook.receive("evt_1", b'{"account": "acme", "cents": 500}') == 200
    assert webhook.receive("evt_2", b'{"account": "acme", "cents": 500}') == 200
    assert webhook.cents == {"acme": 1000}


def test_a_negative_amount_is_refused() -> None:
    assert Webhook().receive("evt_1", b'{"account": "acme", "cents": -5}') == 400
