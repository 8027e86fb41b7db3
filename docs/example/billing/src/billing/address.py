def label(name: str, town: str) -> str:
    return f"{name}\n{town.upper()}"
