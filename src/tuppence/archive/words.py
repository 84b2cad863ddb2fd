def searchable(text: str) -> str:
    return text
