title: Square
summary: HMAC-SHA256 of the URL and body
secret_hint: the subscription's Signature Key under Webhooks in the Developer Console
retries: 24 hours
evidence: published vector
scheme:
  signature: {from: header.X-Square-Hmacsha256-Signature, encoding: base64}
  signed: "{url}{body}"
  event_id: json.event_id
  event_type: json.type
  headers: [Square-Environment, Square-Retry-Number]
  samples:
    - {type: payment.updated, body: '{"event_id":"$ID","type":"payment.updated","data":{"type":"payment","id":"pay_$ID"}}'}
