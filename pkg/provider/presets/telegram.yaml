title: Telegram
summary: a static token; nothing is signed
secret_hint: the secret_token that you passed to setWebhook, not the bot's token
evidence: provider's source code
notes:
  - Update IDs are counted for each bot, so give each bot its own source.
scheme:
  algorithm: token
  signature: {from: header.X-Telegram-Bot-Api-Secret-Token}
  event_id: json.update_id
  event_type: object_key
  samples:
    - {type: message, numeric_id: true, body: '{"update_id":"$ID","message":{"message_id":1,"chat":{"id":1},"text":"hello"}}'}
