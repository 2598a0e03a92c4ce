title: Xendit
summary: a static token; nothing is signed
secret_hint: the webhook verification token under Settings > Webhooks, not an API key
deadline: 30 s
retries: 24 hours, but none after a timeout
evidence: documentation only
scheme:
  algorithm: token
  key: {wrong_prefixes: [xnd_development_, xnd_production_, xnd_public_]}
  signature: {from: header.X-Callback-Token}
  # Not the webhook-id header: it is not known to survive a retry.
  event_id: "{json.event?}/{json.data.id or json.id}/{json.data.status or json.status?}/{json.data.updated or json.updated?}/{json.data.payment_id or json.payment_id?}/{json.data.capture_id or json.capture_id?}"
  event_type: json.event or json.status
  headers: [Webhook-Id]
  samples:
    - type: payment.succeeded
      body: '{"event":"payment.succeeded","data":{"id":"$ID","reference_id":"order-$ID","status":"SUCCEEDED","amount":10000,"currency":"IDR"}}'
