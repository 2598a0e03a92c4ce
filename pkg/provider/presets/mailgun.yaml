title: Mailgun
summary: HMAC-SHA256 of the time and a one-time token
secret_hint: the HTTP webhook signing key on the Webhooks page
retries: 8 hours
evidence: published vector
scheme:
  signature: {from: json.signature.signature}
  timestamp: {from: json.signature.timestamp, unchecked: true}
  signed: "{timestamp}{json.signature.token}"
  variants:
    - signature: {from: json.signature.parent-signature} # a subaccount's event, under the parent's key
  # The ID alone is unique only within a day.
  event_id: "{json.event-data.id}:{json.event-data.timestamp?}"
  event_type: json.event-data.event
  replay: hold-any-type
  samples:
    - type: delivered
      body: '{"signature":{"timestamp":"","token":"token-$ID","signature":""},"event-data":{"id":"$ID","event":"delivered","recipient":"sample@example.com"}}'
