// Package deploy holds the files that run Doorsill in production, which
// docs/deployment.md explains, and the tests that keep them true. Those that
// need another program are behind the build tag "slow", and skip without it.
package deploy
