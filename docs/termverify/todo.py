"""A list to which each input adds an item."""

from control import serve


def draw(inputs: list[str]) -> list[str]:
    return ["To do", *(f"[ ] {item}" for item in inputs)]


if __name__ == "__main__":
    serve(draw)
