#!/bin/sh
case $1 in
  *mark=9*) echo '{"accuracy": {"score": 9, "quote": "mark=9", "reason": "Sound."}}' ;;
  *mark=2*) echo '{"accuracy": {"score": 2, "quote": "mark=2", "reason": "Wrong."}}' ;;
  *) echo '{"verdicts": [{"id": 1, "absent": true, "reason": "No rude word.", "holds": true}]}' ;;
esac
