package broker

import (
	"time"

	"github.com/nats-io/nats.go"
)

// Persistent returns the options of a connection that lives as long as its
// process and carries publishes that a sender is waiting for.
func Persistent(name string) []nats.Option {
	return []nats.Option{
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		// Fail at once while disconnected: the sender is better served by a 503.
		nats.ReconnectBufSize(-1),
		// Leave a server that is paused or cut off within seconds, not minutes.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.Timeout(time.Second),
		nats.FlusherTimeout(3 * time.Second),
	}
}

// Connect opens a persistent connection to the broker without a socket.
func (b *Embedded) Connect(name string, options ...nats.Option) (*nats.Conn, error) {
	options = append(Persistent(name), append(options,
		nats.InProcessServer(b),
		nats.UserInfo(adminUser, b.access.AdminPassword),
		// There is no network to lose, and a busy moment is no reason to leave.
		nats.PingInterval(nats.DefaultPingInterval),
		nats.FlusherTimeout(nats.DefaultFlusherTimeout),
	)...)
	return nats.Connect("", options...)
}
