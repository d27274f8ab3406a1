#!/bin/sh
# Writes the shell completions that a release ships. Run from the repository's root.
set -eu
mkdir -p deploy/release/completions
for shell in bash zsh fish; do
  go run ./cmd/holdfast completion "$shell" >"deploy/release/completions/holdfast.$shell"
done
