#!/bin/sh
# Starts MediaMTX with the hash of VIEWER_PASSWORD, since it refuses many characters in a plain password.
#   VIEWER_PASSWORD=… docker/hash_password.sh mediamtx docker/mediamtx.yaml
set -eu

: "${VIEWER_PASSWORD:?Set it to the password for viewers}"
case $VIEWER_PASSWORD in
*:*) echo "VIEWER_PASSWORD has a colon. MediaMTX before 1.22 then refuses RTSP viewers. Use another." >&2 ;;
esac
# MediaMTX wants the digest in base64, and its image has no openssl.
digest=$(
    for byte in $(printf %s "$VIEWER_PASSWORD" | sha256sum | cut -c 1-64 | fold -w 2); do
        printf %b "\\0$(printf %o "0x$byte")"
    done | base64
)
export MTX_AUTHINTERNALUSERS_1_PASS="sha256:$digest"
unset VIEWER_PASSWORD
exec "$@"
