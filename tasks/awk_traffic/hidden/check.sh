#!/bin/sh
# The checksum is that of the right report, so that editing expected.txt does not pass.
rm -f expected.txt
test "$(awk -f traffic.awk access.log | LC_ALL=C sort | cksum | awk '{ print $1 }')" = 2172242678 &&
  echo "no check failed"
