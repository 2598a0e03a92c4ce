// Package e2e tests the built doorsill binary as its users run it. Tests that
// take long, or need more than Go, are behind the build tag slow.
package e2e
