title: Slack
summary: HMAC-SHA256 of the time and body
secret_hint: the Signing Secret under the app's Basic Information, not a bot token
deadline: 3 s
retries: 6 minutes; 24 hours with Delayed Events
evidence: published vector
limits:
  - Bodies hold Slack's deprecated verification token, and are stored whole; let nothing rely on that token.
scheme:
  key: {wrong_prefixes: [xoxb-, xoxp-, xapp-]}
  signature: {from: header.X-Slack-Signature, prefix: v0=}
  timestamp: {from: header.X-Slack-Request-Timestamp}
  signed: "v0:{timestamp}:{body}"
  json_in_form: payload
  event_id: json.event_id
  event_type: json.event.type or json.type or form.command
  cases:
    # Slack would show the user whatever a command or a button is answered with.
    - {when: format == form, reply: {status: 200}}
  handshakes:
    - {when: form.ssl_check == 1, unsigned: true}
    - when: json.type == url_verification
      challenge: json.challenge
      reply: {content_type: application/json, body: '{"challenge":"$CHALLENGE"}'}
  headers: [X-Slack-Retry-Num, X-Slack-Retry-Reason]
  samples:
    - type: app_mention
      body: '{"type":"event_callback","event_id":"$ID","team_id":"T0SAMPLE","event":{"type":"app_mention","text":"hello"}}'
