"""Registers the pages with Airflow."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    """Every Airflow process loads plugins, and only the API server should pay for importing the pages."""
    from crawlmill_airflow.ui.pages import app

    await app(scope, receive, send)


class CrawlmillPlugin(AirflowPlugin):
    name = "crawlmill"
    fastapi_apps = [{"app": _pages, "url_prefix": "/crawlmill", "name": "Crawlmill"}]  # noqa: RUF012
    external_views = [{"name": "Crawlmill", "href": "crawlmill/", "destination": "nav", "url_route": "crawlmill"}]  # noqa: RUF012
