title: Tripay
summary: HMAC-SHA256 of the body
secret_hint: the merchant's Private Key, not its API key
retries: 6 minutes
evidence: documentation only
scheme:
  signature: {from: header.X-Callback-Signature}
  event_id: "{json.reference}:{json.status}"
  event_type: json.status
  reply: {content_type: application/json, body: '{"success":true}'}
  headers: [X-Callback-Event]
  samples:
    - type: PAID
      body: '{"reference":"$ID","merchant_ref":"order-$ID","total_amount":10000,"status":"PAID"}'
      headers: {X-Callback-Event: payment_status}
