def page_count(items, size):
    """How many pages it takes to show all the items."""
    return len(items) // size


def page(items, number, size):
    """The items on one page. The first page is number 1."""
    start = (number - 1) * size
    return items[start : start + size]
