title: Twilio
summary: HMAC-SHA1 of the URL and the form's fields
secret_hint: the account's Auth Token on the console's home page
deadline: 15 s
retries: "1, only if the connection fails, unless the URL ends in an override such as #rc=3&rp=ct,rt,5xx"
evidence: published vector
limits:
  - Nothing separates a form's names and values, so characters can be moved between neighbours.
notes:
  - Set the webhook's method to POST. The reply is empty TwiML, which suits messages and status callbacks but ends a call.
scheme:
  when: format == form and no query.bodySHA256
  algorithm: hmac-sha1
  signature: {from: header.X-Twilio-Signature, encoding: base64}
  signed: "{url}{sorted_form}"
  # Twilio signs the port for some products and not for others.
  variants:
    - {when: format == form and no query.bodySHA256, signed: "{url | toggle_port}{sorted_form}"}
    - {signed: "{url}", bind: {from: query.bodySHA256, equals: digest}}
    - {signed: "{url | toggle_port}", bind: {from: query.bodySHA256, equals: digest}}
  event_id: header.I-Twilio-Idempotency-Token
  event_type: form.MessageStatus or form.SmsStatus or form.CallStatus or form.EventType or json.type
  reply: {content_type: text/xml, body: "<Response/>"}
  samples:
    - {type: delivered, body: "MessageSid=SM$ID&MessageStatus=delivered&To=%2B15005550006"}
