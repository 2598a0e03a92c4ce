title: Notion
summary: HMAC-SHA256 of the body
secret_hint: the verification_token that Notion posts once when the subscription is made
secret_prefix: secret_
retries: 8 attempts
evidence: provider's source code
notes:
  - Notion's first request holds the future secret. Doorsill answers it, and neither stores nor logs it.
  - To read it, send that one request to a listener of your own, such as `nc -l 8080` in Doorsill's place. Paste the token into Notion and set it as the secret.
scheme:
  signature: {from: header.X-Notion-Signature, prefix: sha256=}
  event_id: json.id
  event_type: json.type
  handshakes:
    - {when: json.verification_token, unsigned: true, offers: json.verification_token}
  samples:
    - {type: page.created, body: '{"id":"$ID","type":"page.created","attempt_number":1,"entity":{"id":"page-$ID","type":"page"}}'}
