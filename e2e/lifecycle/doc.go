// Package lifecycle tests what happens to an installation outside of serving:
// installing a release, upgrading over old data, backing up and restoring.
package lifecycle
