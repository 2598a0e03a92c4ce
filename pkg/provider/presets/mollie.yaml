title: Mollie
summary: HMAC-SHA256 of the body
secret_hint: the webhook's secret under Developers > Webhooks, not an API key
evidence: provider's source code
notes:
  - For next-gen webhooks. A payment's webhookUrl uses mollie-classic.
scheme:
  signature: {from: header.X-Mollie-Signature, separator: ",", prefix: sha256=}
  event_id: json.id
  event_type: json.type
  samples:
    - {type: payment-link.paid, body: '{"resource":"event","id":"$ID","type":"payment-link.paid","entityId":"pl_$ID"}'}
