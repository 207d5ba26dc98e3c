"""The Python baselines. Each runs as its own process: `python -m benchmarks.peers NAME FILE...`."""

import json
import string
import sys


def texts(files):
    return [json.loads(line)["text"] for file in files for line in open(file, "rb")]


def bare_loop(files):
    """FastWARC, decoding and Resiliparse, with nothing written."""
    from fastwarc.warc import ArchiveIterator, WarcRecordType
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.encoding import bytes_to_str

    for file in files:
        with open(file, "rb") as stream:
            for record in ArchiveIterator(stream, record_types=WarcRecordType.response):
                html = bytes_to_str(record.reader.read(), record.http_charset or "utf-8")
                extract_plain_text(html, main_content=True, alt_texts=False)


def rensa(files):
    """Word 5-grams made in Python, 112 hashes, 14 bands, and a look-up for each document."""
    from rensa import RMinHash, RMinHashLSH

    index, punctuation = RMinHashLSH(0.7, 112, 14), str.maketrans("", "", string.punctuation)
    for number, text in enumerate(texts(files)):
        words = text.lower().translate(punctuation).split()
        signature = RMinHash(112, 1)
        signature.update([" ".join(words[start : start + 5]) for start in range(max(len(words) - 4, 1))])
        if not index.query(signature):
            index.insert(number, signature)


def suffix_array(files):
    from pydivsufsort import divsufsort, kasai

    text = bytearray(b"\xff".join(text.encode() for text in texts(files)))
    kasai(text, divsufsort(text))


def read_only(files):
    """What the two above spend on reading, which is not charged to them."""
    texts(files)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2:])
