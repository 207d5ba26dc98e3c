"""Rebuilds the kernels' Unicode tables from the `regex` package's copy of the Unicode Character Database.

New tables can change results: raise the version of the filter, minhash and classify steps with them.
"""

import numpy as np
import regex

from crawlmill.kernels import unicode

CHARACTERS = "".join(map(chr, range(0x110000)))
FLAGS = {
    unicode.ALPHABETIC: r"\p{Alphabetic}",
    unicode.ALPHANUMERIC: r"[\p{Alphabetic}\p{N}]",
    unicode.UPPERCASE: r"\p{Uppercase}",
    unicode.WHITE_SPACE: r"\p{White_Space}",
    unicode.PICTOGRAPHIC: r"\p{Extended_Pictographic}",
}


def main():
    properties = np.zeros(len(CHARACTERS), np.uint16)
    classes = {number: rf"\p{{Word_Break={name}}}" for number, name in enumerate(unicode.WORD_BREAK_CLASSES)}
    for bits, pattern in (classes | FLAGS).items():
        for run in regex.finditer(f"{pattern}+", CHARACTERS):
            properties[run.start() : run.end()] |= bits
    starts = np.flatnonzero(np.diff(properties, prepend=~properties[0]))
    upper = [point for point, character in enumerate(CHARACTERS) if character.lower() != character]
    np.savez_compressed(
        unicode.TABLES,
        properties=properties[starts],
        run_lengths=np.diff(starts, append=len(properties)),
        upper=upper,
        lower=[ord(CHARACTERS[point].lower()[0]) for point in upper],
    )


if __name__ == "__main__":
    main()
