title: Discord interactions
extends: discord
secret_hint: the application's Public Key under General Information
deadline: 3 s
notes:
  - Each interaction is answered as deferred, so a worker must follow up with the token in its body. Autocomplete gets no choices.
scheme:
  event_id: json.id
  event_type: json.data.name or json.data.custom_id
  reply: {content_type: application/json, body: '{"type":5}'}
  cases:
    - {when: json.type == 3, reply: {content_type: application/json, body: '{"type":6}'}}
    - {when: json.type == 4, reply: {content_type: application/json, body: '{"type":8,"data":{"choices":[]}}'}}
  handshakes:
    - {when: json.type == 1, reply: {content_type: application/json, body: '{"type":1}'}}
  samples:
    - {type: hello, body: '{"id":"$ID","type":2,"data":{"name":"hello"}}'}
