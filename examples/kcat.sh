#!/usr/bin/env bash
# Publishes a play, and prints the listener's next tracks.
# kcat.sh BROKER PREFIX USER TRACK, where the ids need no escaping in JSON
set -euo pipefail
broker=$1 prefix=$2 user=$3 track=$4 id="kcat-$(date +%s)-$$-$RANDOM"

# Note where the reply's partition ends before sending, or a quick reply would be missed.
end=$(kcat -b "$broker" -Q -t "${prefix}recommendations:0:-1" | awk '{print $NF}')

kcat -b "$broker" -P -t "${prefix}plays" -k "$user" <<JSON
{"id": "$id-play", "user": "$user", "track": "$track"}
JSON
kcat -b "$broker" -P -t "${prefix}requests" -k "$user" <<JSON
{"id": "$id", "user": "$user", "after": ["$id-play"], "profile": true, "reply_partition": 0}
JSON

exec 3< <(exec kcat -b "$broker" -C -t "${prefix}recommendations" -p 0 -o "$end" -q -u)
reader=$!
trap 'kill "$reader"' EXIT
while read -r -t 30 reply <&3; do
    [[ $reply == *"\"id\":\"$id\""* ]] && printf '%s\n' "$reply" && exit
done
echo "no reply came; is a worker running?" >&2
exit 1
