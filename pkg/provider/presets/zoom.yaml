title: Zoom
summary: HMAC-SHA256 of the time and body
secret_hint: the app's Secret Token on its Features page
deadline: 3 s
retries: 85 minutes
evidence: provider's source code
scheme:
  signature: {from: header.X-Zm-Signature, prefix: v0=}
  timestamp: {from: header.X-Zm-Request-Timestamp, format: unix-any, unchecked: true}
  signed: "v0:{timestamp}:{body}"
  event_id: digest
  event_type: json.event
  handshakes:
    - when: json.event == endpoint.url_validation
      challenge: json.payload.plainToken
      reply: {content_type: application/json, body: '{"plainToken":"$CHALLENGE","encryptedToken":"$CHALLENGE_HMAC"}'}
  samples:
    - {type: meeting.started, body: '{"event":"meeting.started","payload":{"object":{"uuid":"$ID"}}}'}
