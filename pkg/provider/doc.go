// Package provider proves who sent a webhook request and says which events it
// holds.
//
// An [Endpoint] is made from a preset, such as "stripe", or from a [Scheme] of
// your own. Presets are YAML files in the language of Scheme, so one engine
// serves both. [Endpoint.Verify] checks a request, [Endpoint.Sign] makes the
// request that the provider would send, and [Endpoint.Diagnose] says why one
// was refused.
//
// The package stores nothing and knows nothing of the rest of Doorsill, so it
// can be used alone in any net/http handler.
package provider
