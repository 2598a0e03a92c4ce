title: Meta
summary: HMAC-SHA256 of the body
secret_hint: the App Secret under App settings > Basic
retries: 36 hours
evidence: provider's source code
notes:
  - Set `verify_token` to the value that you give Meta with the callback URL.
  - Each entry is one event, which keeps the account's ID and the time. Its type is that of its first change.
scheme:
  signature: {from: header.X-Hub-Signature-256, prefix: sha256=}
  batch: {path: json.entry}
  event_id: digest
  event_type: "{envelope.object}[.{json.changes.0.field}]"
  handshakes:
    - method: GET
      unsigned: true
      when: query.hub.mode == subscribe
      token: query.hub.verify_token
      challenge: query.hub.challenge
      reply: {body: $CHALLENGE}
  samples:
    - {type: page.feed, body: '{"id":"1","changes":[{"field":"feed","value":{"item":"post","post_id":"$ID"}}]}'}
