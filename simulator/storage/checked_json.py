"""JSON files that carry a checksum of their own content, so that damage is noticed."""

import json
import zlib
from typing import Any


def with_checksum(content: dict[str, Any]) -> bytes:
    """The content as JSON, with its checksum under the key `crc32`."""
    return json.dumps(content | {"crc32": _checksum(content)}, indent=1).encode()


def checked_content(data: bytes, required_key: str) -> dict[str, Any]:
    """Undo `with_checksum`. Raises ValueError if the content has changed, or lacks the key."""
    content = json.loads(data)
    if not isinstance(content, dict) or required_key not in content:
        raise ValueError("it is another kind of file")
    if content.pop("crc32", None) != _checksum(content):
        raise ValueError("the checksum does not match")
    return content


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())
