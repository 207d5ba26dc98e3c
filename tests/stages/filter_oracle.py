"""The text rules in slow, plain Python, to hold the kernels against."""

import functools
from collections import Counter

import regex
from numpy import float32
from uniseg import wordbreak

SPACE = regex.compile(r"\p{White_Space}+")
STOP_WORDS = {"the", "be", "to", "of", "and", "that", "have", "with"}


def size(text):
    return len(text.encode())


def share(part, whole):
    return float32(part) / float32(max(whole, 1))


def tokens(text):
    return [token for token in SPACE.split(text) if token]


@functools.cache
def words(text):
    return [segment for segment in wordbreak.words(text) if regex.search(r"[\p{Alphabetic}\p{N}]", segment)]


def crlf_lines(text):
    *ended, last = text.split("\n")
    return [line.removesuffix("\r") for line in ended] + [last] * bool(last)


def word_count(text):
    return len(regex.findall("[A-Za-z0-9]+", text) if text.isascii() else words(text))


def word_length(text):
    return share(sum(map(size, tokens(text))), len(tokens(text)))


def symbols(text):
    found = sum(text.count(symbol) for symbol in ("#", "...", ". . .", "…"))
    return share(found, len(tokens(text.replace(". . .", "..."))))


def bullets(text):
    return share(sum(line.startswith(tuple("●•*-")) for line in text.split("\n")), len(text.split("\n")))


def ellipses(text):
    lines = [line for line in crlf_lines(text) if line]
    return share(sum(line.endswith(("...", ". . .", "…")) for line in lines), len(lines))


def non_alphabetic(text):
    return share(sum(not regex.search(r"\p{Alphabetic}", token) for token in tokens(text)), len(tokens(text)))


def stop_words(text):
    return [token.lower() for token in tokens(text) if token.lower() in STOP_WORDS]


def repetition(text):
    def repeated(pieces, weigh):
        counts = Counter(pieces := [piece for piece in pieces if piece])
        return (
            share(sum(weigh(piece) for piece in pieces if counts[piece] > 1), sum(map(weigh, pieces))) if pieces else 1
        )

    found = [repeated(text.split(gap), weigh) for weigh in (lambda _: 1, size) for gap in ("\n", "\n\n")]
    sizes = [size(word) for word in words(text)]
    for n in range(2, 11):
        grams = [tuple(words(text)[start : start + n]) for start in range(len(sizes) - n + 1)]
        counts = Counter(grams)
        chosen = [gram for gram in counts if counts[gram] > 1]
        if n <= 4 and chosen:
            chosen = [max(chosen, key=lambda gram: (counts[gram], size("".join(gram))))]
        covered = {start + step for start, gram in enumerate(grams) if gram in chosen for step in range(n)}
        found.append(share(sum(sizes[place] for place in covered), sum(sizes)))
    return found


def delete_lines(text, unwanted):
    return "\n".join(line for line in text.split("\n") if not unwanted(line))


def delete_substring(text, pattern, replacement):
    lines = [
        (line, regex.sub(pattern, replacement, line, flags=regex.I) if len(tokens(line)) <= 10 else line)
        for line in crlf_lines(text)
    ]
    return "\n".join(new for old, new in lines if tokens(new) or not old)


def line_edits(text):
    text = regex.sub("\n{3,}", "\n\n", text)
    text = delete_lines(text, lambda line: share(len(regex.findall(r"\p{Uppercase}", line)), size(line)) > 0.5)
    text = delete_lines(text, lambda line: regex.fullmatch("[0-9]+", line))
    text = delete_lines(text, lambda line: regex.fullmatch(r"\W*\d[\d,.]*[kmb]?\s+(likes|views)\W*", line.lower()))
    text = delete_lines(text, lambda line: line and len(words(line)) < 2)
    text = delete_substring(text, r"\s?items in cart\s?", " ")
    text = delete_substring(text, r"\s?Read more...$", "")
    text = delete_substring(text, r"^Sign-in\s?", "")
    return regex.sub("\n{3,}", "\n\n", text)


def sentences(text):
    return [sentence for sentence in regex.split(r"[.!?]+\p{White_Space}+", text) if tokens(sentence)]


def in_title_case(sentence):
    capitals = sum(bool(regex.match(r"\p{Uppercase}", word)) for word in words(sentence))
    return len(words(sentence)) >= 12 and 2 * capitals > len(words(sentence))
