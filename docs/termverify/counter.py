"""A counter that `+` raises and `-` lowers."""

from control import serve


def draw(inputs: list[str]) -> list[str]:
    count = inputs.count("+") - inputs.count("-")
    return [f"Count: {count}"]


if __name__ == "__main__":
    serve(draw)
