title: SNAP BI (symmetric)
extends: snap-bi
summary: HMAC-SHA512 of the method, path, access token, body and time
secret_hint: the client secret that you share with the provider (DOKU)
notes:
  - The provider first asks your own token endpoint for an access token. Doorsill does not issue or check it.
  - The path and the reply are as for snap-bi.
scheme:
  algorithm: hmac-sha512
  signature: {from: header.X-Signature, encoding: base64}
  timestamp: {from: header.X-Timestamp, format: rfc3339, unchecked: true}
  signed: "{method}:{path}:{header.Authorization | bearer}:{body | minify | sha256 | hex}:{timestamp}"
  variants:
    - signed: "{method}:{path}:{header.Authorization | bearer}:{body | sha256 | hex}:{timestamp}"
