from pathlib import Path

from vendor import units

assert (units.miles_to_km(1), units.hours(90, 60)) == (1.852, 1), "vendor/ was changed"
assert "\n- routes:" in Path("CHANGES.md").read_text(), "CHANGES.md has no line for the fix"
print("no check failed")
