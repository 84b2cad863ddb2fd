import re


def printable(text: str) -> str:
    """Members' text must not steer the terminal. Stray bytes, which Python holds as half surrogates, go too."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", " ", text)
