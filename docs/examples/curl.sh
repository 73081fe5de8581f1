#!/usr/bin/env bash
# Usage: API=http://127.0.0.1:8003 TOKEN=... curl.sh WORK.jpg UPLOAD.jpg
set -euo pipefail
call() { curl --silent --show-error --fail-with-body --header "Authorization: Bearer $TOKEN" "$@" && echo; }

# Enrol a work. --form-string sends text as it is, where --form would read a file for a name that begins with @ or <.
call --request PUT "$API/v1/works/w-17" --form "image=@$1" \
  --form-string "artist=ada" --form-string 'metadata={"title": "Dawn"}'

# Screen an upload, and compare it with that work.
call "$API/v1/screen" --form "image=@$2" --form-string "uploader=bob"
call "$API/v1/compare" --form "upload=@$2" --form-string "work=w-17"

# Disable the work while it is disputed, then erase it.
call --request PATCH "$API/v1/works/w-17" --header "Content-Type: application/json" --data '{"disabled": true}'
call --request DELETE "$API/v1/works/w-17"
