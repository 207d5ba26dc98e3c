"""What the model is asked, and how a document is cut into passages that it can take."""

import re
from collections.abc import Iterator
from typing import NamedTuple

RULES = "Use only what the passage says, and add no names, numbers or facts of your own. Reply with the result alone."


class Prompt(NamedTuple):
    task: str
    input_tokens: int  # The sizes are Nemotron-CC's.
    output_tokens: int

    def message(self, passage: str) -> str:
        return f"Passage:\n\n{passage}\n\n{self.task} {RULES}"

    def passages(self, text: str) -> Iterator[str]:
        """Pieces that end at a line or sentence where one is near. The server's tokens are taken as 3 characters."""
        limit, start = 3 * self.input_tokens, 0
        while start < len(text):
            piece = text[start : start + limit]
            if start + limit < len(text):
                ends = (
                    [found.end() for found in re.finditer(stop, piece) if found.end() > limit // 2]
                    for stop in ("\n", r"[.!?]\s", r"\s")
                )
                piece = piece[: next((found[-1] for found in ends if found), limit)]
            if piece.strip() and (not start or len(piece) > limit // 8):  # A scrap at the end would invite invention.
                yield piece.strip()
            start += len(piece)


PROMPTS = {
    "paraphrase": Prompt("Rewrite the passage in the plain, neutral prose of an encyclopedia.", 512, 512),
    "questions": Prompt(
        "Write up to eight varied questions that the passage answers. Put each on a line that starts with "
        '"Question:", and its answer on the next, which starts with "Answer:".',
        1000,
        600,
    ),
    "summary": Prompt("Rewrite the passage more briefly, keeping every detail that matters.", 2000, 1600),
    "textbook": Prompt(
        "Explain the useful knowledge in the passage as a textbook would, leaving out the rest.", 1400, 1400
    ),
    "facts": Prompt("List the facts that the passage states, one short sentence a line.", 1000, 600),
}
