title: Clerk
extends: svix
secret_hint: the endpoint's Signing Secret (whsec_...) on the dashboard's Webhooks page
deadline: 15 s
retries: 27 hours
evidence: secondary sources only
scheme:
  samples:
    - {type: user.created, body: '{"object":"event","type":"user.created","data":{"id":"user_$ID"}}'}
