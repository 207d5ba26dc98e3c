"""The rows that this stage's steps exchange."""

import pyarrow as pa

from crawlmill.corpus.precedence import PRECEDENCE

_SPAN = [("doc", pa.int64()), ("start", pa.int32()), ("end", pa.int32())]
SPANS = pa.schema([("anchor", pa.int64()), *_SPAN])
ANCHORS = pa.schema([*SPANS, ("weight", pa.uint32())])  # The bytes of all the snippets that the row stands for.
MATCHES = pa.schema([*SPANS, ("crowded", pa.bool_())])
SNIPPETS = pa.schema([("anchor", pa.int64()), *_SPAN[:2], *PRECEDENCE, ("snippet", pa.large_binary())])
MARKS = pa.schema([*_SPAN, ("state", pa.int8())])
KEPT_BACK = "kept-back.parquet"  # Rows that a shard's next step needs, and no partition does.
