#!/bin/sh
# Alice and Bob each leave a voicemail, on the enrichd that ENRICHD_URL or ENRICHD_DATA names.
set -eu
alice=+34600000001
bob=+15555550100
audio=$(mktemp -d)
trap 'rm -r "$audio"' EXIT

record() {
    espeak-ng -v "$1" -s 130 -g 4 -w "$audio/message.wav" "$2"
    ffmpeg -nostdin -v error -y -i "$audio/message.wav" "$audio/message.mp3"
}

record es "Hola, mi avión llegó tarde. ¿Cuándo es la reunión?"
enrichd put "$audio/message.mp3" /users/mail/Bob/message-0001.mp3 --wait \
    -p from=$alice -p to=$bob -p language=es -p targetLanguage=en

record en "Tomorrow morning"
enrichd put "$audio/message.mp3" /users/mail/Alice/message-0001.mp3 --wait \
    -p from=$bob -p to=$alice -p language=en -p targetLanguage=es
