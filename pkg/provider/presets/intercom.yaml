title: Intercom
summary: HMAC-SHA1 of the body
secret_hint: the app's Client secret under Basic information
deadline: 5 s
evidence: secondary sources only
scheme:
  algorithm: hmac-sha1
  signature: {from: header.X-Hub-Signature, prefix: sha1=}
  event_id: json.id
  event_type: json.topic
  samples:
    - {type: conversation.user.created, body: '{"type":"notification_event","id":"$ID","topic":"conversation.user.created","delivery_attempts":1,"data":{}}'}
