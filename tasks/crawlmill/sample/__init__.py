"""The demo and its generated crawl."""
