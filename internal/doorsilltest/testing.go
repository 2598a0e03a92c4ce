package doorsilltest

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// Prepare returns a gateway that is not started yet. When the test ends it is
// killed, and its log is shown if the test failed.
func Prepare(t testing.TB, yaml string) *Gateway {
	t.Helper()
	g, err := NewGateway(t.TempDir(), yaml)
	require.NoError(t, err)
	t.Cleanup(func() {
		if g.Process == nil {
			return
		}
		g.Kill()
		g.ForgetMemory()
		if t.Failed() {
			t.Logf("doorsill serve:\n%s", g.Log())
		}
	})
	return g
}

// Serve is [Prepare], started and ready.
func Serve(t testing.TB, yaml string) *Gateway {
	t.Helper()
	g := Prepare(t, yaml)
	require.NoError(t, g.Start())
	return g
}

// MustRun is [Gateway.Run] for a command that must succeed.
func (g *Gateway) MustRun(t testing.TB, args ...string) string {
	t.Helper()
	output, err := g.Run(args...)
	require.NoError(t, err)
	return output
}

// MustJetStream is [Gateway.JetStream], closed when the test ends.
func (g *Gateway) MustJetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	js, err := g.JetStream()
	require.NoError(t, err)
	t.Cleanup(js.Conn().Close)
	return js
}
