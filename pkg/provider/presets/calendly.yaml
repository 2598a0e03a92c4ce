title: Calendly
summary: HMAC-SHA256 of the time and body
secret_hint: the signing_key that you gave when making the subscription
evidence: secondary sources only
scheme:
  signature: {from: header.Calendly-Webhook-Signature, separator: ",", prefix: v1=}
  timestamp: {prefix: t=, unchecked: true}
  signed: "{timestamp}.{body}"
  event_id: digest
  event_type: json.event
  samples:
    - {type: invitee.created, body: '{"event":"invitee.created","payload":{"uri":"https://example.com/invitees/$ID"}}'}
