import math


def money(dollars: float | None) -> str:
    """Cents, or as many more places as two significant digits need."""
    if dollars is None:
        return "-"
    dollars = round(dollars, 9)  # Running totals keep a trace of each reservation.
    return f"${dollars:,.{max(2, 1 - math.floor(math.log10(dollars)))}f}" if dollars > 0 else "$0"
