"""What a plot calls a group of cells."""

import re


def group_label(name: object) -> str:
    """The tables' C3 is "cluster 3", since C3 is also a gene."""
    return re.sub(r"^C(?=[0-9]+$)", "cluster ", str(name))
