"""Asks an OpenAI-compatible server, and stores each reply as it comes, so that none is paid for twice."""

import os
from contextlib import suppress
from typing import Any

import msgspec
import requests

from crawlmill.cache import cache_root, file_lock
from crawlmill.engine.records import FORMAT, checksum, fingerprint, load, save
from crawlmill.errors import Damaged, NotFound, RecipeError, StorageError
from crawlmill.recipe.schema import Rephrase
from crawlmill.storage import Store
from crawlmill.storage.retry import attempts

RETRY_STATUSES = {408, 409, 425, 429, 500, 502, 503, 504}


class Reply(msgspec.Struct):
    text: str
    finish: str  # Why it ended, as the server says: "stop" if it is whole.
    format: int = FORMAT


class Server:
    def __init__(self, settings: Rephrase, seed: int, store: Store) -> None:
        self._settings, self._seed, self._store = settings, seed, store
        self._address, self._headers = (settings.server or "").rstrip("/"), {}
        if variable := settings.api_key_variable:
            if not (key := os.environ.get(variable, "").strip()) or not key.isprintable():
                raise RecipeError(f"rephrase.api_key_variable names {variable}, which holds no key here.")
            self._headers["Authorization"] = f"Bearer {key}"
        self._slots = [
            cache_root() / "locks" / f"{fingerprint(self._address)}-{n}" for n in range(settings.concurrency)
        ]

    def try_out(self) -> None:
        self._send(self._request("Say hello.", 1), patient=False)

    def ask(self, message: str, max_tokens: int) -> Reply:
        request = self._request(message, max_tokens)
        name = checksum(msgspec.json.encode(request))
        path = f"replies/{name[:3]}/{name}.json"
        with suppress(NotFound, Damaged):
            return load(self._store, path, Reply)
        save(self._store, path, reply := self._send(request))
        return reply

    def _request(self, message: str, max_tokens: int) -> dict[str, Any]:
        sampling = {"temperature": self._settings.temperature, "top_p": self._settings.top_p, "seed": self._seed}
        messages = [{"role": "user", "content": message}]
        return {"model": self._settings.served_model, "messages": messages, "max_tokens": max_tokens, **sampling}

    def _send(self, request: dict[str, Any], patient: bool = True) -> Reply:
        url, cause = f"{self._address}/chat/completions", ""
        for _ in attempts(patient):
            try:
                with file_lock(self._slots):
                    timeout = 15, self._settings.timeout_seconds
                    answer = requests.post(
                        url, json=request, headers=self._headers, timeout=timeout, allow_redirects=False
                    )
                cause = f"HTTP status {answer.status_code}"
                if answer.status_code == 200:
                    choice = answer.json()["choices"][0]
                    text = (choice["message"]["content"] or "").strip().encode(errors="ignore").decode()
                    return Reply(text, str(choice["finish_reason"]))
            except (requests.RequestException, LookupError, TypeError, AttributeError) as error:
                cause = f"no usable reply ({type(error).__name__})"
                continue
            if answer.status_code == 400 and patient and "context" in answer.text.lower():
                return Reply("", "too long for the model")
            if answer.status_code not in RETRY_STATUSES:
                detail = (
                    repr(answer.text[:300])
                    if answer.status_code not in (401, 403)
                    else "check rephrase.api_key_variable"
                )
                raise RecipeError(f"{url} refused a request ({cause}): {detail}")
        raise StorageError(f"Cannot reach {url}: {cause}. The replies so far are kept.")
