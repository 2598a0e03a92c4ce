title: Adyen Balance Platform and Management
summary: HMAC-SHA256 of the body
secret_hint: the webhook's HMAC key (hex) in the Customer Area
retries: 30 days
evidence: published vector
scheme:
  key: {encoding: hex}
  signature: {from: header.HmacSignature, encoding: base64}
  event_id: digest
  event_type: json.type
  reply: {body: "[accepted]"}
  samples:
    - {type: balancePlatform.transfer.created, body: '{"type":"balancePlatform.transfer.created","environment":"test","data":{"id":"$ID"}}'}
