title: Zendesk
summary: HMAC-SHA256 of the time and body
secret_hint: the webhook's Secret key on its page in Admin Center, not the public key used for tests
evidence: secondary sources only
limits:
  - The invocation ID is not known to survive a retry; if it does not, a trigger's retry is a second event.
notes:
  - Two triggers that send the same body in the same second look like a replay, and the second is held. Put the ticket's ID in the body.
scheme:
  key: {wrong_prefixes: [dGhpc19zZWNyZXRfaXNfZm9yX3Rlc3Rpbmdfb25seQ]}
  signature: {from: header.X-Zendesk-Webhook-Signature, encoding: base64}
  timestamp: {from: header.X-Zendesk-Webhook-Signature-Timestamp, format: rfc3339, unchecked: true}
  signed: "{timestamp}{body}"
  event_id: header.X-Zendesk-Webhook-Invocation-Id
  event_type: json.type
  cases:
    # An event subscription has an ID of its own. In a trigger's body, "id" could be anything.
    - {when: json.zendesk_event_version and json.id, event_id: json.id}
  headers: [X-Zendesk-Account-Id, X-Zendesk-Webhook-Id]
  samples:
    - {type: "zen:event-type:ticket.created", body: '{"type":"zen:event-type:ticket.created","detail":{"id":"$ID"}}'}
