"""Keeping a user's text from being read as markup."""

import re


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is: no emphasis, HTML, link or table cell can start in it."""
    return re.sub(r"[\\`*_\[\]<>|&#!~$@]|:(?=//)|(?<=www)\.|^[-+=]", r"\\\g<0>", " ".join(text.split()))
