title: Lemon Squeezy
summary: HMAC-SHA256 of the body
secret_hint: the signing secret that you typed under Settings > Webhooks
retries: 3 minutes
evidence: provider's source code
scheme:
  signature: {from: header.X-Signature}
  event_id: digest
  event_type: json.meta.event_name
  headers: [X-Event-Name]
  samples:
    - {type: order_created, body: '{"meta":{"event_name":"order_created"},"data":{"type":"orders","id":"$ID"}}'}
