title: GitHub
summary: HMAC-SHA256 of the body
secret_hint: the Secret that you typed under Settings > Webhooks, not an access token
deadline: 10 s
retries: none; redeliver by hand
evidence: published vector and go-github
limits:
  - Replays of workflow_dispatch, repository_dispatch and ping are delivered, since real ones repeat exactly.
scheme:
  key: {wrong_prefixes: [ghp_, github_pat_]}
  signature: {from: header.X-Hub-Signature-256, prefix: sha256=}
  json_in_form: payload
  event_id: header.X-GitHub-Delivery
  event_type: "{header.X-GitHub-Event}[.{json.action}]"
  stable_body: true
  # The header is not signed, so the body must show the type too.
  cases:
    - {when: header.X-GitHub-Event == workflow_dispatch and json.workflow and no json.action, replay: pass}
    - {when: header.X-GitHub-Event == repository_dispatch and json.branch and json.action, replay: pass}
    - {when: header.X-GitHub-Event == ping and json.zen, replay: pass}
  headers:
    - X-GitHub-Event
    - X-GitHub-Delivery
    - X-GitHub-Hook-ID
    - X-GitHub-Hook-Installation-Target-ID
    - X-GitHub-Hook-Installation-Target-Type
  samples:
    - type: push
      body: '{"ref":"refs/heads/main","after":"$ID","repository":{"full_name":"example/sample"},"sender":{"login":"sample"}}'
