title: Paystack
summary: HMAC-SHA512 of the body
secret_hint: the API Secret Key (sk_...) under Settings > API Keys & Webhooks
secret_prefix: sk_test_
deadline: 30 s
retries: 72 hours
evidence: documentation only
scheme:
  algorithm: hmac-sha512
  key: {wrong_prefixes: [pk_test_, pk_live_]}
  signature: {from: header.X-Paystack-Signature}
  event_id: digest
  event_type: json.event
  samples:
    - {type: charge.success, body: '{"event":"charge.success","data":{"reference":"$ID","amount":2000,"status":"success"}}'}
