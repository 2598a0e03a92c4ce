package gateway

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/stream"
)

func TestPacerSpacesOutOnlyHugeBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		half := stream.Arrival{Event: event.Event{Body: make([]byte, hugeBody/2)}}
		small, huge := []stream.Arrival{half}, []stream.Arrival{half, half}
		p := newPacer()
		done, err := p.admit(t.Context(), huge)
		require.NoError(t, err)

		const writing = time.Second
		meanwhile, cancel := context.WithTimeout(t.Context(), writing)
		defer cancel()
		_, err = p.admit(meanwhile, small)
		require.NoError(t, err)
		_, err = p.admit(meanwhile, huge)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		done()
		written := time.Now()
		_, err = p.admit(t.Context(), huge)
		require.NoError(t, err)
		require.Equal(t, writing, time.Since(written))
	})
}

func TestPacerBoundsTheRateOfHugeBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		huge := []stream.Arrival{{Event: event.Event{Body: make([]byte, hugeBurst/4)}}}
		p := newPacer()
		started := time.Now()
		var admitted []time.Duration
		for range 7 {
			done, err := p.admit(t.Context(), huge)
			require.NoError(t, err)
			admitted = append(admitted, time.Since(started))
			done()
		}
		require.Equal(t, []time.Duration{0, 0, 0, 0, 0, 2 * time.Second, 4 * time.Second}, admitted)
	})
}
