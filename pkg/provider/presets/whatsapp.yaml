title: WhatsApp
extends: meta
secret_hint: the Meta app's App Secret under App settings > Basic
retries: 7 days
notes:
  - Set `verify_token` to the value that you give Meta with the callback URL.
  - Each change is one event. Use meta instead if workers need the business account's ID.
scheme:
  batch: {path: json.entry.*.changes, envelope: '{"object":"whatsapp_business_account","entry":[{}]}'}
  event_id: "{envelope.id?}:{envelope.time?}:{digest}"
  event_type: "{envelope.object}[.{json.field}]"
  cases:
    - when: json.value.messages.0.id and no json.value.messages.1 and no json.value.statuses
      event_id: json.value.messages.0.id
    # A message's statuses share its ID.
    - when: json.value.statuses.0.id and no json.value.statuses.1 and no json.value.messages
      event_id: "{json.value.statuses.0.id}:{json.value.statuses.0.status}:{json.value.statuses.0.recipient_participant_id or json.value.statuses.0.recipient_id?}"
  samples:
    - type: whatsapp_business_account.messages
      body: '{"field":"messages","value":{"messaging_product":"whatsapp","messages":[{"id":"$ID","from":"15005550006","type":"text","text":{"body":"hello"}}]}}'
