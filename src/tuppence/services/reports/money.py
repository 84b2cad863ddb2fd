"""Writes sums of money, which are often far below a cent."""

import math


def money(dollars: float | None) -> str:
    """Dollars and cents, with as many more places as two significant digits need."""
    if dollars is None:
        return "-"
    dollars = round(dollars, 9)  # Running totals keep a trace of each reservation.
    if dollars <= 0:
        return "$0"
    places = max(2, 1 - math.floor(math.log10(dollars)))
    return f"${dollars:,.{places}f}"
