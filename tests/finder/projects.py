"""Small projects for the finder to search."""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def filler(word, count=60):
    """Functions that make a file too large to be shown whole."""
    return "".join(f"def {word}{n}(value):\n    return value + {n}\n\n\n" for n in range(count))


BASKET = """class Basket:
    def apply_discount(self, percent):
        if percent > 100:
            raise ValueError("a discount cannot exceed the whole price")
        return self.total * percent
"""

SHOP = {
    "src/shop/basket.py": f"{filler('above')}{BASKET}\n\n{filler('below')}",
    "src/shop/shipping.py": "def postage(weight):\n    # abroad costs more\n    return weight\n",
    "src/shop/history.py": "def commit_staged_rows(rows):\n    # commit the staged rows\n    return rows\n",
    "src/shop/checks.py": "def run_tests(code):\n    # run the tests, fix the code\n    pass\n",
    "tests/test_basket.py": "def test_apply_discount():\n    assert Basket().apply_discount(10)\n",
    "vendor/other/basket.py": BASKET,
    "docs/basket.md": "Call apply_discount on a Basket. Thanks for reading.\n",
}
