title: DocuSign Connect
summary: HMAC-SHA256 of the body
secret_hint: a key under Settings > Connect > Connect Keys
retries: 15 days
evidence: provider's source code
limits:
  - generatedDateTime is not known to survive a retry; if it does not, a retry is a second event.
scheme:
  signature: {from: header.X-DocuSign-Signature-*, encoding: base64}
  # Not the digest: the body counts its retries.
  event_id: "{json.event}/{json.data.envelopeId}/{json.data.recipientId?}/{json.generatedDateTime}"
  event_type: json.event
  samples:
    - {type: envelope-completed, body: '{"event":"envelope-completed","retryCount":0,"generatedDateTime":"2026-01-01T00:00:00.0000000Z","data":{"envelopeId":"$ID"}}'}
