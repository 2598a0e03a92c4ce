title: Resend
extends: svix
secret_hint: the webhook's Signing Secret (whsec_...) on its page in the dashboard
evidence: secondary sources only
scheme:
  samples:
    - {type: email.delivered, body: '{"type":"email.delivered","data":{"email_id":"$ID"}}'}
