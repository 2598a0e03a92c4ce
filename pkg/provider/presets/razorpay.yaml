title: Razorpay
summary: HMAC-SHA256 of the body
secret_hint: the Secret that you typed under Account & Settings > Webhooks, not an API key
deadline: 5 s
retries: 24 hours
evidence: published vector
notes:
  - After a change of secret, older events are retried with the old one. Keep it for a day.
scheme:
  key: {wrong_prefixes: [rzp_test_, rzp_live_]}
  signature: {from: header.X-Razorpay-Signature}
  event_id: header.X-Razorpay-Event-Id
  event_type: json.event
  samples:
    - {type: payment.captured, body: '{"entity":"event","event":"payment.captured","payload":{"payment":{"entity":{"id":"pay_$ID","amount":2000}}}}'}
