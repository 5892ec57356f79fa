from tabulate import tabulate

for style in ("simple", "plain", "grid"):
    assert tabulate([], headers="firstrow", tablefmt=style) == ""
assert tabulate([["name"], ["x"]], headers="firstrow").split() == ["name", "------", "x"]
assert tabulate([], headers=["name"]).split() == ["name", "------"]
print("no check failed")
