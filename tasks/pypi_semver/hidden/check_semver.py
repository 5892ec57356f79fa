import unittest

from semver import VersionInfo

version = VersionInfo.parse("1.0.3")
assert (version[0], version[1], version[2]) == (1, 0, 3)
assert version[0:3] == (1, 0, 3)
assert VersionInfo.parse("0.0.0-rc.1")[0:4] == (0, 0, 0, "rc.1")
for index in (3, 4, 9, -1):
    unittest.TestCase().assertRaises(IndexError, version.__getitem__, index)
print("no check failed")
