title: LINE
summary: HMAC-SHA256 of the body
secret_hint: the Channel secret under the channel's Basic settings
deadline: 2 s
retries: none, unless redelivery is turned on
evidence: published vector
scheme:
  signature: {from: header.X-Line-Signature, encoding: base64}
  batch: {path: json.events, envelope: '{"destination":""}'}
  event_id: json.webhookEventId
  event_type: json.type
  samples:
    - {type: message, body: '{"webhookEventId":"$ID","type":"message","deliveryContext":{"isRedelivery":false},"message":{"type":"text","text":"hello"}}'}
