title: Supabase Auth
extends: standard-webhooks
secret_hint: the hook's secret (v1,whsec_...) under Authentication > Hooks
secret_prefix: "v1,whsec_"
evidence: secondary sources only
notes:
  - Suits hooks that need no answer, such as sending mail or SMS; not those that wait for a decision.
scheme:
  event_type: json.type or json.email_data.email_action_type or json.metadata.name
  reply: {content_type: application/json, body: "{}"}
