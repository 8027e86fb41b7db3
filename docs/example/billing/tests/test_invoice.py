from billing.invoice import total


def test_total_includes_tax() -> None:
    assert total(500) == 600
