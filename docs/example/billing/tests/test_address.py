from billing.address import label


def test_town_is_in_capitals() -> None:
    assert label("The Shop", "Leeds") == "The Shop\nLEEDS"
