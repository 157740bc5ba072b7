#!/bin/sh
# Stands in for `inquest investigate --alert FILE`: answers with the report that a test left beside the alert.
cat "$(dirname "$3")/answer.json"
