"""The site's data files are scripts, because a page opened from a folder may not fetch files."""

import json


def script(document: object) -> bytes:
    return f"tcopsLoaded({json.dumps(document, separators=(',', ':'), allow_nan=False)});\n".encode()
