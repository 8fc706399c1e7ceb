#!/bin/sh
# Redraws every figure of docs/gallery.md. Set PROFILE to use another of Cargo's profiles.
set -eu
cd "$(dirname "$0")/.."

for example in barbier basis_pursuit thesis_chapter_1 thesis_chapter_2 thesis_chapter_3 \
    thesis_chapter_4 thesis_chapter_5; do
    cargo run --quiet --profile "${PROFILE:-release}" --example "$example" docs/gallery
done
