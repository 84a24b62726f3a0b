from sitemap import urls


def test_a_page_is_listed_once() -> None:
    assert urls("/docs", ["b", "a", "b"]) == ["/docs/a", "/docs/b"]


def test_a_trailing_slash_is_not_doubled() -> None:
    assert urls("/docs/", ["a"]) == ["/docs/a"]
