#!/bin/sh
set -e
mkdir -p backups
cp $1 backups/$1.bak
echo "saved $1"
