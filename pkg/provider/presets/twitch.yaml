title: Twitch EventSub
summary: HMAC-SHA256 of the ID, time and body
secret_hint: the secret that you gave in the subscription's transport
deadline: a few seconds
evidence: third-party vector
scheme:
  signature: {from: header.Twitch-Eventsub-Message-Signature, prefix: sha256=}
  timestamp: {from: header.Twitch-Eventsub-Message-Timestamp, format: rfc3339, tolerance: 10m}
  signed: "{header.Twitch-Eventsub-Message-Id}{timestamp}{body}"
  event_id: header.Twitch-Eventsub-Message-Id
  event_type: json.subscription.type
  # The header that names the kind of message is not signed, so the body decides.
  cases:
    - {when: json.subscription.status and no json.event and no json.events, event_type: "revocation.{json.subscription.type}"}
  handshakes:
    - {when: json.challenge, challenge: json.challenge, reply: {body: $CHALLENGE}}
  headers: [Twitch-Eventsub-Message-Type, Twitch-Eventsub-Subscription-Type, Twitch-Eventsub-Subscription-Version]
  samples:
    - type: channel.follow
      body: '{"subscription":{"type":"channel.follow","status":"enabled"},"event":{"user_login":"$ID"}}'
      headers: {Twitch-Eventsub-Message-Type: notification}
