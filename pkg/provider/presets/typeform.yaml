title: Typeform
summary: HMAC-SHA256 of the body
secret_hint: the Secret that you typed when editing the form's webhook
deadline: 30 s
retries: 10 hours
evidence: documentation only
scheme:
  signature: {from: header.Typeform-Signature, prefix: sha256=, encoding: base64}
  event_id: json.event_id
  event_type: json.event_type
  samples:
    - {type: form_response, body: '{"event_id":"$ID","event_type":"form_response","form_response":{"answers":[]}}'}
