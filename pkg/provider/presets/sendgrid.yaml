title: SendGrid
summary: ECDSA of the time and body
secret_hint: the Verification Key under Settings > Mail Settings > Event Webhooks, once signing is on
retries: 24 hours
evidence: published vector
scheme:
  algorithm: ecdsa-sha256
  signature: {from: header.X-Twilio-Email-Event-Webhook-Signature, encoding: base64}
  timestamp: {from: header.X-Twilio-Email-Event-Webhook-Timestamp, unchecked: true}
  signed: "{timestamp}{body}"
  batch: {path: json}
  event_id: json.sg_event_id
  event_type: json.event
  samples:
    - {type: delivered, body: '{"sg_event_id":"$ID","event":"delivered","email":"sample@example.com"}'}
