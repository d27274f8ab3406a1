#!/bin/sh
# Writes random passwords and tokens to .env, unless that exists.
set -euC
cd "$(dirname "$0")"
umask 077
for name in ADMIN_PASSWORD WRITER_PASSWORD AUDITOR_PASSWORD WRITE_TOKEN READ_TOKEN; do
  echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >.env
