package ingester_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/doorsill/doorsill/ingester"
	"github.com/doorsill/doorsill/pkg/provider"
)

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(body)
	return body
}

// chunked hides the length of a body from the client.
func chunked(body []byte) io.Reader { return io.MultiReader(bytes.NewReader(body)) }

func requestHead(length int) string {
	return fmt.Sprintf("POST /webhooks/github HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", length)
}

func TestBodiesAreStoredByteForByte(t *testing.T) {
	d := open(t, source(t, "github"))
	bodies := [][]byte{[]byte(`{"a":"\u001B é 😀 <&>", "n":1.0}` + "\n"), []byte("\xff\xfe not UTF-8"), {}}
	for _, size := range []int{16<<10 - 1, 16 << 10, 70_000, 256 << 10, 1 << 20, ingester.MaxBody} {
		bodies = append(bodies, randomBody(size))
	}
	for i, body := range bodies {
		request := d.sign("github", provider.Outgoing{ID: fmt.Sprint(i), Body: body})
		assert.Equal(t, "accepted", string(d.post(request).Status), len(body))
		assert.Equal(t, "duplicate", string(d.postFrom(request, chunked(body)).Status), len(body))
	}
	events := d.events()
	require.Len(t, events, len(bodies))
	for i, e := range events {
		assert.True(t, bytes.Equal(bodies[i], e.Body), "body of %d bytes", len(bodies[i]))
	}
}

func TestOneByteOverMaxBody(t *testing.T) {
	small := source(t, "github")
	small.MaxBody = 1000
	d := open(t, small, source(t, "stripe"))

	assert.Equal(t, 200, d.post(d.sign("github", provider.Outgoing{Body: randomBody(1000)})).code)
	over := d.sign("github", provider.Outgoing{Body: randomBody(1001)})
	assert.Equal(t, 413, d.post(over).code)
	assert.Equal(t, 413, d.postFrom(over, chunked(over.Body)).code)
	declared := strings.Replace(requestHead(ingester.MaxBody+1), "github", "stripe", 1)
	assert.Equal(t, 413, d.answerOn(d.dial(declared)).code, "refused before any of it is sent")
	assert.Len(t, d.events(), 1)
}

func TestABodyCutOffIsNotABadSignature(t *testing.T) {
	d := open(t, source(t, "github"))
	conn := d.dial(requestHead(100) + "half")
	require.NoError(t, conn.CloseWrite())

	assert.Equal(t, 400, d.answerOn(conn).code)
	assert.Contains(t, d.logged(), "reason=truncated_body")
	assert.NotContains(t, d.logged(), "signature")
}

func TestOversizedHeaders(t *testing.T) {
	d := open(t, source(t, "github"))
	assert.Equal(t, 431, d.post(unsigned("github", "", "X-Padding", strings.Repeat("x", 80<<10))).code)
}

func TestStalledSendersLoseTheirRoomToARealOne(t *testing.T) {
	for name, c := range map[string]struct{ stalled, declared, sent, real int }{
		"small bodies": {stalled: 128, declared: 256<<10 - 1, sent: 200 << 10, real: 1000},
		"large bodies": {stalled: 3, declared: ingester.MaxBody, sent: 300 << 10, real: 10 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, source(t, "github"))
			evicted := make(chan string, c.stalled)
			var readers sync.WaitGroup
			var conns []net.Conn
			for range c.stalled {
				conn := d.dial(requestHead(c.declared) + strings.Repeat("x", c.sent))
				conns = append(conns, conn)
				readers.Go(func() {
					line := make([]byte, len("HTTP/1.1 408"))
					if _, err := io.ReadFull(conn, line); err == nil {
						evicted <- string(line)
					}
				})
			}
			// Until the server has read what they sent, there is room for all.
			for attempt := 0; len(evicted) == 0 && attempt < 500; attempt++ {
				require.Equal(t, 200, d.post(d.sign("github", provider.Outgoing{Type: fmt.Sprint(attempt), Body: randomBody(c.real)})).code)
			}
			require.NotEmpty(t, evicted)
			assert.Equal(t, "HTTP/1.1 408", <-evicted)
			for _, conn := range conns {
				conn.Close()
			}
			readers.Wait()
		})
	}
}
