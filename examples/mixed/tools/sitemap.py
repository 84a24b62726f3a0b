"""Lists the site's pages for search engines."""


def urls(base: str, slugs: list[str]) -> list[str]:
    """One URL for each distinct slug, sorted."""
    return [f"{base.rstrip('/')}/{slug}" for slug in sorted(set(slugs))]
