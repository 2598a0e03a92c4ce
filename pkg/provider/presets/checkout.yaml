title: Checkout.com
summary: HMAC-SHA256 of the body
secret_hint: the webhook's signature key under Developers > Webhooks
deadline: 10 s
retries: 30 hours
evidence: provider's source code
scheme:
  signature: {from: header.Cko-Signature}
  event_id: json.id
  event_type: json.type
  samples:
    - {type: payment_captured, body: '{"id":"$ID","type":"payment_captured","data":{"id":"pay_$ID","amount":2000}}'}
