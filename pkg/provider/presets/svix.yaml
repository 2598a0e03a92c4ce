title: Svix
extends: standard-webhooks
secret_hint: the endpoint's Signing Secret (whsec_...) in the sender's webhook portal
deadline: 15 s
retries: 27 hours
evidence: published vector
scheme:
  key: {encoding: base64, prefixes: [whsec_]}
  signature: {from: header.Svix-Signature or header.Webhook-Signature, separator: " ", prefix: "v1,", encoding: base64}
  timestamp: {from: header.Svix-Timestamp or header.Webhook-Timestamp}
  signed: "{header.Svix-Id or header.Webhook-Id}.{timestamp}.{body}"
  variants:
    - algorithm: ed25519
      key: {prefixes: [whpk_, whsk_], prefix_required: true}
      signature: {from: header.Svix-Signature or header.Webhook-Signature, separator: " ", prefix: "v1a,", encoding: base64}
  event_id: header.Svix-Id or header.Webhook-Id
