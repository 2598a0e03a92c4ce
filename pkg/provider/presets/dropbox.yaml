title: Dropbox
summary: HMAC-SHA256 of the body
secret_hint: the App secret in the App Console
deadline: 10 s
evidence: provider's source code
notes:
  - Distinct notifications have the same body, so nothing is deduplicated. Each means only that there are changes to list.
scheme:
  signature: {from: header.X-Dropbox-Signature}
  event_id: random
  event_type: object_key
  replay: pass
  handshakes:
    - {method: GET, unsigned: true, when: query.challenge, challenge: query.challenge, reply: {body: $CHALLENGE}}
  samples:
    - {type: list_folder, body: '{"list_folder":{"accounts":["dbid:$ID"]}}'}
